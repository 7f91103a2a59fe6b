extends: grpo
summary: Work through a catalogue of existing programs, wrapped as commands with named arguments and JSON replies.
systems: [CLI-Anything]
family: Environments
basis: abstract
departs: You write the catalogue, and its programs are not desktop applications.
env: code
env_options:
  mode: repository
  commands:
    show: {run: "cat -- {path}", about: Show a file.}
    find: {run: "grep -rnF -e {text} .", about: Find text.}
    files: {run: ls, about: List the files.}
