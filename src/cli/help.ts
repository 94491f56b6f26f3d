export const HELP_TEXT = `Usage: pillion <command> [options]

  intern <project> ["<prompt>"]   Hand a task to the intern and wait. With no prompt, or -, it is read from stdin.
                                  With a prompt, stdin is attached if it starts within 5 s; a final - waits for it.
      --agent NAME                The OpenCode agent to run as (default: intern)
      --model PROVIDER/MODEL      The model (default: the agent's, or else OpenCode's)
      --fallback PROVIDER/MODEL   A model to go on with if that one is unavailable; repeatable
      --timeout SECONDS           Cancel after this long and keep the partial result (default: 300)
      --allow PATTERN             Permit commands that match, such as 'npm test *'; repeatable
      --allow-all                 Permit every command, fetch and tool
      --sandbox                   Run commands inside the sandbox, such as the tests
      --no-memory                 Leave the project's memory out
      --background                Print the task's id and return at once
  tasks [list]                    List the tasks of all projects
  tasks status|wait|result <id>   Show a task's state, wait for its end, or print its result
  tasks diff|undo|cancel <id>     Show its changes, take them back (--yes for a command's), or stop it
  tasks cleanup [--all]           Delete finished tasks that are over a day old, or all finished ones
  agents list [--all]             List the usable agents, or all that Pillion knows
  agents models [<id>]            List an agent's models
  agents registry [--refresh]     List the ACP registry
  agents add|remove|enable|disable <id>
  approvals check <project> -- "<command>"
                                  Say whether a chat would run the command, and why. Nothing is run.
      --level LEVEL               ask, acceptEdits, sandbox or auto (default: sandbox if chosen there, or else ask)
  usage [<id>]                    Show the use of the OpenCode Go subscription
  skill [<project> | --user]      Install the Claude Code skill; --force replaces one that differs
  install                         Install the extension into the editors that are found
  reattach [<project> [<id>]]     List the data of projects that no longer exist, or give one's to this project
  doctor [<project>]              Check the set-up

  --json                          Print exactly one JSON object, also on failure
  --opencode PATH                 The OpenCode program (default: OPENCODE_BIN, PATH, the usual folders)
  --verbose                       Print the log on stderr
  -h, --help, --version

Exit codes: 0 success, 1 failure, 2 wrong usage, 124 timeout, 127 agent not found, 130 cancelled.`;
