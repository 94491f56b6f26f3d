import { useEffect, useState } from "preact/hooks";
import { Markdown } from "../markdown/markdown";
import { getSegmentSource, getFullCodeBlock, type Segment } from "../markdown/segments";
import { isAutoScrolling } from "../store";
import type { Reply } from "./rows";

const DEFERRED_RENDER_DELAY_MS = 60;

/** Renders the segment of `reply` at `segmentIndex`. */
export function ReplySegment({ reply, segmentIndex }: { reply: Reply; segmentIndex: number }) {
  const { segmenter, isStreaming, hasTurnEnded } = reply;
  const { segments } = segmenter;
  // In a fast stream most segments scroll out of view within a frame, so rendering is deferred until one stays mounted.
  const [isDeferred, setDeferred] = useState(
    isStreaming && isAutoScrolling.peek() && segmentIndex < segments.length - 2,
  );
  useEffect(() => {
    const timer = isDeferred ? setTimeout(() => setDeferred(false), DEFERRED_RENDER_DELAY_MS) : undefined;
    return () => clearTimeout(timer);
  }, []);
  if (isDeferred) {
    return <div class="deferred-segment" />;
  }

  const segment = segments[segmentIndex] as Segment;
  const isLastSegment = segmentIndex === segments.length - 1;
  const source = getSegmentSource(segment);
  // Link definitions are usually at the end of a reply, so those of the last segment are included once the turn ends.
  const links = hasTurnEnded && !isLastSegment && source.includes("]") ? segmenter.getFinalLinks() : segmenter.links;
  return (
    <Markdown
      source={source}
      segment={segment}
      links={links}
      linkCount={Object.keys(links).length}
      isStreaming={isStreaming && isLastSegment}
      getFullCode={(partialCode, position) => getFullCodeBlock(segments, segmentIndex, partialCode, position)}
    />
  );
}
