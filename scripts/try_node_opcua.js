// The client of try_node_opcua.py. It runs in the folder that has the certificates.
const assert = require("node:assert/strict");
const fs = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const ua = require("node-opcua-client");
const { OPCUACertificateManager } = require("node-opcua-certificate-manager");

const address = process.argv[2];
const POLICIES = ["Basic256Sha256", "Aes128_Sha256_RsaOaep", "Aes256_Sha256_RsaPss"];
const node = (name) => ({ nodeId: `ns=2;s=Coating.${name}`, attributeId: ua.AttributeIds.Value });

// Connects as one of the clients, which trusts only the server's certificate.
async function withSession(name, policy, use, maxRetry = 0) {
  fs.mkdirSync(`${name}/own/private`, { recursive: true });
  fs.mkdirSync(`${name}/trusted/certs`, { recursive: true });
  fs.copyFileSync(`${name}.key`, `${name}/own/private/private_key.pem`);
  fs.copyFileSync("server.pem", `${name}/trusted/certs/server.pem`);
  const client = ua.OPCUAClient.create({
    applicationUri: `urn:trial:${name}`,
    certificateFile: `${name}.pem`,
    privateKeyFile: `${name}.key`,
    clientCertificateManager: new OPCUACertificateManager({
      rootFolder: name,
      automaticallyAcceptUnknownCertificate: false,
    }),
    securityMode: ua.MessageSecurityMode.SignAndEncrypt,
    securityPolicy: ua.SecurityPolicy[policy],
    connectionStrategy: { maxRetry, initialDelay: 500, maxDelay: 1000 },
  });
  try {
    await client.connect(address);
    await use(await client.createSession());
  } finally {
    await client.disconnect();
  }
}

// Writes all values in one request, and gives the name of each status.
async function write(session, values) {
  const items = Object.entries(values).map(([name, value]) => {
    const dataType = typeof value === "boolean" ? ua.DataType.Boolean : ua.DataType.String;
    return { ...node(name), value: { value: { dataType, value } } };
  });
  return (await session.write(items)).map((status) => status.name);
}

async function read(session, name) {
  return (await session.read(node(name))).value.value;
}

async function handshake(session, sampleId) {
  const subscription = await session.createSubscription2({
    requestedPublishingInterval: 100,
    requestedLifetimeCount: 1000,
    requestedMaxKeepAliveCount: 10,
    publishingEnabled: true,
  });
  const seen = {};
  for (const name of ["Result.SampleId", "Done", "Error"]) {
    const sampling = { samplingInterval: 50, queueSize: 10 };
    const item = await subscription.monitor(node(name), sampling, ua.TimestampsToReturn.Both);
    item.on("changed", (change) => (seen[name] = change.value.value));
  }
  assert.equal(await read(session, "Ready"), true);
  assert.deepEqual(await write(session, { SampleId: sampleId, Request: true }), ["Good", "Good"]);
  while (!seen.Done && !seen.Error) await sleep(20);
  assert.equal(seen["Result.SampleId"], sampleId);
  assert.equal(seen.Done, true, await read(session, "Result.Reason"));
  assert.notEqual(await read(session, "Result.Passed"), await read(session, "Result.OutOfLimits"));
  assert.deepEqual(await write(session, { Request: false }), ["Good"]);
  assert.equal(await read(session, "Ready"), true);
  await subscription.terminate();
}

async function main() {
  for (const policy of POLICIES) {
    await withSession("plc", policy, (session) => handshake(session, `Prüfling ${policy}`), 60);
    console.log(`ok: a trigger and its verdict, with ${policy}`);
  }
  await withSession("scada", POLICIES[0], async (session) => {
    const objects = await session.browse("ObjectsFolder");
    assert(objects.references.some((each) => each.browseName.name === "Coating"));
    assert.deepEqual(await write(session, { Request: true }), ["BadUserAccessDenied"]);
    assert.equal(await read(session, "Ready"), true);
  });
  console.log("ok: a read-only client browses and reads, and cannot trigger");
  await assert.rejects(withSession("stranger", POLICIES[0], (session) => read(session, "Ready")));
  console.log("ok: a client that is not listed is refused");
}

main().then(
  () => process.exit(0),
  (error) => {
    console.error(error);
    process.exit(1);
  },
);
