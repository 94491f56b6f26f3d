import { t } from "@vscode/l10n";
import { validateAttachmentSize } from "../../src/shared/labels";
import type { Attachment } from "../../src/shared/transcript";
import { Icon, IconButton } from "../controls";
import { selectState, host } from "../store";

export function AttachmentChip({ attachment, onRemove }: { attachment: Attachment; onRemove?: () => unknown }) {
  const { id, label, path, lines } = attachment;
  const openAttachment = () => (path ? host.openFile(path, lines?.[0] ?? null) : host.openStoredFile(id));
  return (
    <span class="chip">
      <Icon name={getAttachmentIcon(attachment)} />
      <button type="button" class="truncated" onClick={() => void openAttachment()}>
        {label}
      </button>
      {onRemove && <IconButton icon="close" label={t("Remove {0}", label)} onClick={onRemove} />}
    </span>
  );
}

function getAttachmentIcon({ kind, lines }: Attachment): string {
  if (kind === "image") {
    return "file-media";
  }
  if (kind === "link") {
    return "link";
  }
  return lines ? "selection" : "file";
}

const draftAttachments = selectState("attachments");
const activeFileState = selectState("activeFile");

export function Attachments() {
  const attachments = draftAttachments.value ?? [];
  const activeFile = activeFileState.value;
  // The active file is not sent twice if it is already attached.
  const isActiveFileAttached = attachments.some(({ label }) => label.split(":")[0] === activeFile?.label.split(":")[0]);
  if (!attachments.length && !activeFile) {
    return null;
  }
  return (
    <div class="chips">
      {attachments.map((attachment) => (
        <AttachmentChip
          key={attachment.id}
          attachment={attachment}
          onRemove={() => host.removeAttachment(attachment.id)}
        />
      ))}
      {activeFile && !isActiveFileAttached && (
        <button
          type="button"
          class={activeFile.on ? "chip" : "chip off"}
          aria-pressed={activeFile.on}
          title={
            activeFile.on
              ? t("The active file goes with your message. Click to leave it out.")
              : t("The active file is left out. Click to include it.")
          }
          onClick={() => void host.executeCommand("toggleActiveFile")}
        >
          <Icon name={activeFile.on ? "eye" : "eye-closed"} />
          <span class="truncated">{activeFile.label}</span>
        </button>
      )}
    </div>
  );
}

/** Tests whether the `data` of a drop or paste event contains files rather than only text. */
export function containsFiles(data: DataTransfer, source: "drop" | "paste"): boolean {
  if (source === "drop") {
    return data.files.length > 0 || getFileUris(data).length > 0;
  }
  // Spreadsheets copy an image of the cells along with their text.
  return data.files.length > 0 && !data.types.includes("text/plain");
}

/** Attaches the files in `data`. Returns the joined error messages, or `undefined` if all succeed. */
export async function attachFiles(data: DataTransfer): Promise<string | undefined> {
  const files = [...data.files];
  const uris = getFileUris(data);
  const errorMessages = await Promise.all(
    files.length ? files.map((file) => attachFile(file)) : uris.map((uri) => host.addAttachment({ kind: "uri", uri })),
  );
  return errorMessages.filter(Boolean).join(" ") || undefined;
}

async function attachFile(file: File): Promise<string | undefined> {
  const sizeError = validateAttachmentSize(file.name, file.size, file.type.startsWith("image/"));
  if (sizeError) {
    return sizeError;
  }
  const dataUrl = await new Promise<string | undefined>((resolve) => {
    const reader = new FileReader();
    reader.addEventListener("loadend", () => resolve(typeof reader.result === "string" ? reader.result : undefined));
    reader.readAsDataURL(file);
  });
  if (dataUrl === undefined) {
    return t("{0} could not be read.", file.name);
  }
  return host.addAttachment({ kind: "data", name: file.name, mime: file.type, base64: dataUrl.split(",")[1] ?? "" });
}

function getFileUris(data: DataTransfer): string[] {
  const uriList = data.getData("application/vnd.code.uri-list") || data.getData("text/uri-list");
  return uriList.split(/\r?\n/).filter((uri) => /^(file|vscode-remote):/.test(uri));
}
