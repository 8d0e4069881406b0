site:
  contact: ops
  region: north
