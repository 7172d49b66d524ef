const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

async function start(watcher) {
  const [command, ...args] = workspace.getConfiguration("masActors").get("command");
  client = new LanguageClient(
    "masActors",
    "mas-actors",
    { command, args },
    {
      documentSelector: ["file", "untitled"].map((scheme) => ({ scheme, language: "mail" })),
      synchronize: { fileEvents: watcher },
    },
  );
  // The client shows the cause itself, and a new setting gets another try.
  await client.start().catch(() => {});
}

async function stop() {
  if (client?.isRunning()) await client.stop();
}

exports.activate = (context) => {
  const watcher = workspace.createFileSystemWatcher("**/*.mail");
  const restart = workspace.onDidChangeConfiguration(async (change) => {
    if (!change.affectsConfiguration("masActors.command")) return;
    await stop();
    await start(watcher);
  });
  context.subscriptions.push(watcher, restart);
  return start(watcher);
};

exports.deactivate = stop;
