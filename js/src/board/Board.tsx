import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { classes, count } from "../format";
import { type BoardData, type Lane, type RunHead, type Stage, type Step } from "../generated";
import { useAsk } from "../hooks";
import { Icon, Problem, StatusWord } from "../parts";
import type { RunStore } from "../run/store";
import { Arrows } from "./Arrows";
import { type Form, StepForm } from "./StepForm";

interface Props {
  store: RunStore;
  head: RunHead;
  inspector: JSX.Element | undefined;
}

/** Stages across, and a lane of steps for each agent. */
export function Board({ store, head, inspector }: Props): JSX.Element {
  const [number, setNumber] = useState<number | null>(null);
  const { data, error } = useAsk("board", { run: store.id, number }, store.version.value);
  const [form, setForm] = useState<Form>();
  const pane = useRef<HTMLDivElement>(null);
  const selected = store.tree.selected.value;
  // A call that pauses takes the selection, which must not cost what is half written.
  useEffect(() => void (store.unsaved || setForm(undefined)), [selected]);
  const nodes = store.nodes.value;
  const isSelected = ({ node }: Step): boolean =>
    node !== null && (node === selected || node === nodes[selected ?? 0]?.parent);
  const chosen = data?.lanes.flatMap((lane) => lane.steps).find(isSelected);
  useEffect(() => reveal(pane.current!), [chosen?.id]);
  const editable = !!data?.live && head.paused.length > 0;
  const formLane = data?.live && data.lanes.find((lane) => lane.name === form?.agent);
  const stages = data ? columns(data) : [];

  const open = (next: Form | undefined): boolean => {
    const isRefused = !!store.unsaved && JSON.stringify(next) !== JSON.stringify(form);
    store.problem.value = isRefused ? "Finish what you have written first, or press Cancel." : "";
    if (!isRefused) setForm(next);
    return !isRefused;
  };

  const stepButton = (lane: Lane, step: Step): JSX.Element => {
    // What is paused may be the step's own call: of a tool, a model or a person.
    const asking = head.paused.find((n) => nodes[n]?.parent === step.node);
    const node = step.node === null ? null : (asking ?? step.node);
    const status = node !== step.node ? "paused" : step.status;
    const marks = [...new Set([step.changed, ...(nodes[step.node ?? -1]?.marks ?? [])])].filter(
      Boolean,
    );
    const choose = (): void => {
      const edit: Form = { what: "edit", agent: lane.name, step: step.id };
      if (open(status === "queued" ? edit : undefined) && node !== null) store.tree.select(node);
    };
    const name = step.sender
      ? `${step.message} from ${step.sender}`
      : step.message || step.executor;
    return (
      <button
        type="button"
        key={step.id}
        class={classes("oxy-step", `oxy-is-${status}`, ...marks.map((m) => `oxy-was-${m}`))}
        data-step={step.id}
        aria-current={formLane ? form!.step === step.id : step === chosen}
        title={step.intention}
        onClick={choose}
      >
        <Icon name={status === "queued" ? "breakpoint" : status} />
        <span class="oxy-spoken">{status}</span>
        <b>{name}</b>
        <span class="oxy-clip oxy-soft">{step.intention}</span>
        <span class="oxy-card-note">{marks.join(", ")}</span>
      </button>
    );
  };

  const opener = (text: string, label: string, form: Form): JSX.Element => (
    <button type="button" class="oxy-link" aria-label={label} onClick={() => open(form)}>
      {text}
    </button>
  );

  // A person's own lane offers the reply that is awaited, and not a message to themselves.
  const messageOrReply = (lane: Lane): JSX.Element => {
    const asked = head.paused.find(
      (n) => nodes[n]?.phase === "answer" && nodes[n].name === lane.name,
    );
    if (asked === undefined)
      return opener("Message", `Message ${lane.name}`, { what: "send", agent: lane.name });
    const reply = (): void => {
      if (!open(undefined)) return;
      store.tree.select(asked);
      store.replyRequests.value++;
    };
    return (
      <button type="button" class="oxy-link" aria-label={`Reply as ${lane.name}`} onClick={reply}>
        Reply
      </button>
    );
  };

  const laneHead = (lane: Lane): JSX.Element => (
    <th scope="row">
      <div class="oxy-clip" title={lane.name}>
        <b>{lane.name}</b> {lane.manages && <span class="oxy-soft">manager</span>}
      </div>
      {lane.waits_for.length > 0 && (
        <div class="oxy-waits">waits for {lane.waits_for.join(", ")}</div>
      )}
      {lane.more_steps > 0 && (
        <div class="oxy-soft">{count(lane.more_steps, "step")} not shown</div>
      )}
      {lane.notes.length > 0 && (
        <details>
          <summary>{count(lane.notes.length, "note")}</summary>
          {lane.notes.map((note) => (
            <p class="oxy-remark">{note}</p>
          ))}
        </details>
      )}
      {data!.live && messageOrReply(lane)}
      {editable &&
        lane.executors.length > 0 &&
        opener("Add step", `Add step for ${lane.name}`, { what: "insert", agent: lane.name })}
    </th>
  );

  return (
    <>
      <div ref={pane} class="oxy-board" role="group" aria-label="The board" tabIndex={0}>
        <Problem text={error} />
        {data && (
          <div class="oxy-board-sheet">
            <table style={{ minWidth: `${120 + 215 * stages.length}px` }}>
              <thead>
                <tr>
                  <th>
                    {data.boards.length > 1 ? (
                      <select
                        class="oxy-field"
                        aria-label="Whose board"
                        value={data.number}
                        onChange={(event) => setNumber(+event.currentTarget.value)}
                      >
                        {data.boards.map(([n, name]) => (
                          <option value={n}>{`${name} (${n})`}</option>
                        ))}
                      </select>
                    ) : (
                      <span class="oxy-label">Agent</span>
                    )}
                  </th>
                  {stages.map((stage) => (
                    <StageHead stage={stage} among={stages} />
                  ))}
                </tr>
              </thead>
              <tbody>
                {data.lanes.map((lane) => (
                  <tr key={lane.name}>
                    {laneHead(lane)}
                    {stages.map(({ id }) => (
                      <td key={id}>
                        {lane.steps
                          .filter((step) => columnOf(step, data) === id)
                          .map((step) => stepButton(lane, step))}
                      </td>
                    ))}
                  </tr>
                ))}
              </tbody>
            </table>
            <Arrows steps={data.lanes.flatMap((lane) => lane.steps)} />
            {data.more_lanes > 0 && (
              <p class="oxy-empty">… and {count(data.more_lanes, "more agent")}</p>
            )}
          </div>
        )}
      </div>
      {formLane ? (
        <StepForm
          key={JSON.stringify(form)}
          form={form!}
          lane={formLane}
          editable={editable}
          store={store}
          act={(what, details) => store.act("edit_board", { number: data.number, what, details })}
          onClose={() => setForm(undefined)}
        />
      ) : (
        inspector
      )}
    </>
  );
}

/** What a manager did before a task's first stage shares that stage's column. */
function columnOf({ stage }: Step, { stages }: BoardData): string {
  return stages.some(({ id }) => id === `${stage}.1`) ? `${stage}.1` : stage;
}

/** Steps that belong to no stage have a column too, of which only the id is known. */
type Column = Pick<Stage, "id"> & Partial<Stage>;

function columns(data: BoardData): Column[] {
  const ids = new Set(data.lanes.flatMap((lane) => lane.steps.map((step) => columnOf(step, data))));
  for (const { id } of data.stages) ids.delete(id);
  return [...data.stages, ...[...ids].map((id) => ({ id }))];
}

function StageHead({ stage, among }: { stage: Column; among: Column[] }): JSX.Element {
  const { id, goal, status, retries } = stage;
  const [task, number] = id.split(".");
  const several = among.some((other) => parseInt(other.id) > 1);
  const title = [task && (several || !number) && `Task ${task}`, number && `Stage ${number}`];
  return (
    <th scope="col">
      <div class="oxy-line">
        <span class="oxy-label">
          {title.filter(Boolean).join(" · ") || (among.length > 1 ? "No stage" : "Steps")}
        </span>
        {status === "queued" || status === "reported" ? (
          <span class="oxy-soft">{status}</span>
        ) : (
          status && <StatusWord status={status} />
        )}
        {!!retries && <span class="oxy-mark">attempt {retries + 1}</span>}
      </div>
      <div class="oxy-clip" title={goal}>
        {goal}
      </div>
    </th>
  );
}

/** Bring the selected step into view. scrollIntoView would move the whole notebook too. */
function reveal(pane: HTMLElement): void {
  const step = pane.querySelector("[aria-current=true]")?.getBoundingClientRect();
  const frame = pane.getBoundingClientRect();
  if (!step) return;
  if (step.top < frame.top + 60 || step.bottom > frame.bottom) {
    pane.scrollTop += step.top - frame.top - frame.height / 2;
  }
  if (step.left < frame.left + 120 || step.right > frame.right) {
    pane.scrollLeft += step.right - frame.right + 24;
  }
}
