import type { JSX } from "preact";
import { Button } from "../parts";
import type { Item } from "./layout";
import type { TreeState } from "./state";

export function Search<T extends Item>({ state }: { state: TreeState<T> }): JSX.Element {
  return (
    <span class="oxy-search">
      <input
        type="text"
        role="searchbox"
        class="oxy-field"
        placeholder="Search"
        aria-label="Search"
        title="Enter goes to the next match"
        value={state.query.value}
        onInput={(event) => (state.query.value = event.currentTarget.value)}
        onKeyDown={(event) => event.key === "Enter" && state.nextMatch()}
      />
      <span role="status">
        {state.query.value && state.matches.value.size.toLocaleString("en")}
      </span>
    </span>
  );
}

export function Zoom<T extends Item>(props: { state: TreeState<T>; live?: boolean }): JSX.Element {
  const { state } = props;
  const { zoom, follow } = state;
  return (
    <span class="oxy-group">
      <Button
        iconOnly
        repeats
        icon="minus"
        label="Zoom out"
        onClick={() => state.zoomTo(zoom.value / 1.2)}
      />
      <Button
        iconOnly
        repeats
        icon="plus"
        label="Zoom in"
        onClick={() => state.zoomTo(zoom.value * 1.2)}
      />
      <Button iconOnly icon="fit" label="Fit" onClick={() => state.fitRequests.value++} />
      {props.live && (
        <Button
          iconOnly
          icon="follow"
          label="Follow the newest call"
          pressed={follow.value}
          onClick={() => (follow.value = !follow.value)}
        />
      )}
    </span>
  );
}
