repos:
  - repo: local
    hooks:
      - {id: conflicts, name: conflicts, language: pygrep, entry: "^<{7} "}
