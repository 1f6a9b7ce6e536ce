/** A clock that moves only when told to. */
export function manualClock(start = Date.now()) {
  let time = start;
  return {
    now: () => time,
    advance: (ms: number) => void (time += ms),
  };
}
