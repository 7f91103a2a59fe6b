extends: grpo
summary: Work through a catalogue of existing programs, wrapped as commands with named arguments and JSON replies.
systems: [CLI-Anything]
env: code
env_options:
  mode: repository
  commands:
    show: {run: "cat -- {path}", about: Show a file.}
    find: {run: "grep -rnF -e {text} .", about: Find text.}
    files: {run: ls, about: List the files.}
