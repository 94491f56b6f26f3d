/**
 * Cancels the second click of a double click on any control: the first may have moved another card or row under the
 * pointer, or turned Send into Stop. Clicks at another position and keyboard activation are never delayed.
 */
export function suppressDoubleClicks(): void {
  let previous: { event: MouseEvent; control: Element | null; containers: Element[] } | undefined;

  function isSecondClick(event: MouseEvent, control: Element): boolean {
    if (control === previous?.control && control.matches(REPEATABLE_CONTROLS)) {
      return false;
    }
    if (event.detail > 1) {
      return true;
    }
    // Some input devices do not report the click count in `event.detail`.
    return (
      !!previous?.containers.some((container) => container.contains(control)) &&
      event.timeStamp - previous.event.timeStamp < DOUBLE_CLICK_MS &&
      Math.hypot(event.screenX - previous.event.screenX, event.screenY - previous.event.screenY) < DOUBLE_CLICK_PX
    );
  }

  function handleClick(event: MouseEvent): void {
    const isKeyboardActivation = event.detail === 0;
    if (isKeyboardActivation || !(event.target instanceof Element)) {
      return;
    }
    const control = event.target.closest(CONTROLS);
    if (control && isSecondClick(event, control)) {
      event.preventDefault();
      event.stopPropagation();
      return;
    }
    previous = { event, control, containers: [...document.querySelectorAll(SHIFTING_CONTAINERS)] };
  }

  addEventListener("click", handleClick, { capture: true });
}

const CONTROLS = "button, label, [role=link], [role=option]";
/** Toggles and the arrows of the find bar and the card, which users click repeatedly on purpose. */
const REPEATABLE_CONTROLS = "[aria-expanded], label, [role=search] button, .pager .icon-button";
const SHIFTING_CONTAINERS = ".card, .tray, .toolbar, .chip";
const DOUBLE_CLICK_MS = 400;
const DOUBLE_CLICK_PX = 4;
