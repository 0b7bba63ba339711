-- Times are nanoseconds since the epoch. Names and commands are bytes, so they are BLOBs.
-- There are no foreign keys: rows of objects that are gone are erased at leisure, and the loader
-- skips what refers to nothing. The upper halves of some integers hold a Slurm job and a rank, as
-- tracker/store/tables.cc explains.

CREATE TABLE jobs (
  id INTEGER PRIMARY KEY,   -- the main process's pid << 32 | a random number
  command BLOB NOT NULL,
  flags INTEGER NOT NULL
);

-- A process that has ended stays while a resource names it as its owner.
CREATE TABLE processes (
  id INTEGER PRIMARY KEY,
  pid INTEGER NOT NULL,
  start INTEGER NOT NULL,   -- clock ticks since boot
  command BLOB NOT NULL,
  job INTEGER NOT NULL,
  image INTEGER NOT NULL,
  run INTEGER NOT NULL,
  ending INTEGER NOT NULL,  -- 0 alive, 1 died, 2 exec
  intent BLOB NOT NULL      -- the create under way, as a journal record, or empty
);

CREATE TABLE resources (
  id INTEGER PRIMARY KEY,
  kind TEXT NOT NULL,
  name BLOB NOT NULL,
  identity TEXT NOT NULL,   -- empty while the object is only expected
  owner INTEGER NOT NULL,   -- 0 if it has only attachers
  job INTEGER NOT NULL,
  lifetime TEXT NOT NULL,
  kept INTEGER NOT NULL,
  flags INTEGER NOT NULL,
  count INTEGER NOT NULL,
  registered INTEGER NOT NULL,
  origin BLOB NOT NULL
);

CREATE TABLE holds (
  process INTEGER NOT NULL,
  resource INTEGER NOT NULL,
  count INTEGER NOT NULL,
  PRIMARY KEY (process, resource)
) WITHOUT ROWID;

CREATE TABLE history (
  id INTEGER PRIMARY KEY,
  time INTEGER NOT NULL,
  kind TEXT NOT NULL,
  name BLOB NOT NULL,
  bytes INTEGER NOT NULL,
  owner_pid INTEGER NOT NULL,
  owner_command BLOB NOT NULL,
  job INTEGER NOT NULL,
  run INTEGER NOT NULL,
  lifetime TEXT NOT NULL,
  cause TEXT NOT NULL,
  cause_pid INTEGER NOT NULL,
  origin BLOB NOT NULL
);

-- How far each journal and job file has been applied. Counts must not be applied twice.
CREATE TABLE cursors (
  file TEXT PRIMARY KEY,
  position INTEGER NOT NULL
) WITHOUT ROWID;
