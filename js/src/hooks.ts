import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useClient } from "./client";
import type { Replies, Request } from "./model";

const SLOW_MS = 200;
const LONGEST_REST_MS = 1500;

export interface Asked<T> {
  data: T | undefined;
  error: string;
  reload: () => void;
}

/**
 * Python's answer to a request, asked again when `version` changes. One request is in flight at a
 * time, and a slow one is followed by a rest, so a quick run cannot flood the kernel.
 */
export function useAsk<R extends Request>(
  request: R,
  parameters: object,
  version: unknown = 0,
): Asked<Replies[R]> {
  const client = useClient();
  const key = JSON.stringify(parameters);
  const [answer, setAnswer] = useState<{ key: string; data?: Replies[R]; error?: string }>();
  const state = useRef({ busy: false, stale: false, key }).current;
  state.key = key;

  const reload = (): void => {
    state.stale = state.busy;
    if (state.busy) return;
    state.busy = true;
    const [asked, began] = [state.key, Date.now()];
    void client
      .ask(request, JSON.parse(asked))
      .then(
        (data) => setAnswer({ key: asked, data }),
        (error: Error) => setAnswer({ key: asked, error: error.message }),
      )
      .then(async () => {
        const took = Date.now() - began;
        if (state.stale && asked === state.key && took > SLOW_MS)
          await new Promise((rested) => setTimeout(rested, Math.min(3 * took, LONGEST_REST_MS)));
        state.busy = false;
        if (state.stale) reload();
      });
  };
  useEffect(reload, [key, version]);
  const current = answer?.key === key ? answer : undefined;
  return { data: current?.data, error: current?.error ?? "", reload };
}

export interface Action {
  problem: string;
  /** Resolves to whether it worked. */
  attempt: (work: () => Promise<unknown>) => Promise<boolean>;
}

export function useAction(): Action {
  const [problem, setProblem] = useState("");
  const attempt = (work: () => Promise<unknown>): Promise<boolean> =>
    work().then(
      () => (setProblem(""), true),
      (error: Error) => (setProblem(error.message), false),
    );
  return { problem, attempt };
}

export interface Requests {
  problem: string;
  /** A click handler that asks Python to do something. */
  act: (request: Request, parameters?: object) => () => void;
}

export function useRequests(afterwards: () => void): Requests {
  const client = useClient();
  const { problem, attempt } = useAction();
  const act: Requests["act"] = (request, parameters) => () =>
    void attempt(() => client.change(request, parameters ?? {}).then(afterwards));
  return { problem, act };
}

const SCROLLBAR = 12;

export interface Viewport {
  top: number;
  width: number;
  height: number;
}

/** What part of a scrolling element shows, so that only that part is drawn. */
export function useViewport(ref: RefObject<HTMLElement | null>): Viewport {
  const [viewport, setViewport] = useState({ top: 0, width: 640, height: 400 });
  useLayoutEffect(() => {
    const element = ref.current!;
    const measure = (): void =>
      setViewport({
        top: element.scrollTop,
        width: element.offsetWidth - SCROLLBAR,
        height: element.clientHeight || 400,
      });
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    element.addEventListener("scroll", measure, { passive: true });
    return () => observer.disconnect();
  }, []);
  return viewport;
}

let ids = 0;
/** Unlike Preact's useId, this is unique among several widgets on one page. */
export const useUniqueId = (): string =>
  useState(() => `oxy-${Math.random().toString(36).slice(2, 8)}${ids++}`)[0];
