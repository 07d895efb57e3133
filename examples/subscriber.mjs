// Prints a station's events after SINCE, once each and in order: node subscriber.mjs PORT [SINCE]
// For a station with keys, set STATION_KEY, PUBLIC_KEY and SECRET_KEY (and STATION_HOST).
import { randomUUID } from "node:crypto";
import { Dealer, Subscriber } from "zeromq";

const { STATION_HOST, STATION_KEY, PUBLIC_KEY, SECRET_KEY } = process.env;
const keys = { curveServerKey: STATION_KEY, curvePublicKey: PUBLIC_KEY, curveSecretKey: SECRET_KEY };
const options = { linger: 0, receiveTimeout: 5000, ...(STATION_KEY && keys) };
const host = STATION_HOST || "127.0.0.1";
const port = Number(process.argv[2]);
const cursor = { logId: undefined, seq: Number(process.argv[3] ?? 0) };
if (!port || !Number.isInteger(cursor.seq) || cursor.seq < 0) {
  throw Error("usage: subscriber.mjs PORT [SINCE]");
}

// A message that is not JSON is treated as an empty one. If it was an event, a replay brings it.
function parse(frames) {
  try {
    return JSON.parse(frames.at(-1)) ?? {};
  } catch {
    return {};
  }
}

function checkLog(message) {
  cursor.logId ??= message.log_id;
  if (message.log_id && message.log_id !== cursor.logId) {
    throw Error(`the station has another event log now: ${message.log_id}`);
  }
}

// The next event moves the cursor, even if its type is unknown.
function take(message) {
  if (message?.seq !== cursor.seq + 1) return;
  cursor.seq += 1;
  if (["grade", "failed", "regrade"].includes(message.type)) console.log(JSON.stringify(message));
}

// Waits for a readable answer to this request. After 5 s without any answer, `receive` throws.
async function ask(requests, request) {
  const id = randomUUID();
  await requests.send([id, JSON.stringify(request)]);
  for (;;) {
    const frames = await requests.receive();
    const answer = parse(frames);
    if (String(frames[0]) === id && answer.type) return answer;
  }
}

async function catchUp(requests, newestSeq) {
  while (cursor.seq < newestSeq) {
    const since = cursor.seq;
    const page = await ask(requests, { type: "replay", since });
    if (page.type === "refused") throw Error(`the replay was refused: ${page.reason}`);
    checkLog(page);
    page.events?.forEach(take);
    if (cursor.seq === since) return; // Nothing new came. The next heartbeat tries again.
  }
}

// New sockets are made after each silence, because the old connection may be dead.
for (;;) {
  const live = new Subscriber(options);
  const requests = new Dealer(options);
  live.subscribe();
  live.connect(`tcp://${host}:${port + 1}`);
  requests.connect(`tcp://${host}:${port}`);
  try {
    for await (const frames of live) {
      const message = parse(frames);
      checkLog(message);
      take(message);
      await catchUp(requests, message.seq ?? message.last_seq);
    }
  } catch (error) {
    if (error.code !== "EAGAIN") throw error;
    console.error("the station has been silent for 5 s; reconnecting");
  } finally {
    live.close();
    requests.close();
  }
}
