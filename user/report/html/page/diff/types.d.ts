/* The parts of a diff's page, as ../../diff.c and ../../diff_flame.c write them. */

interface DiffSummary {
  isDiff: true;
  title: string;
  before: string;
  after: string;
  /** What the shares are of, such as "user time". */
  whole: string;
  overlap: number;
  overlapWhole: string;
  kernel?: string;
  symbolsWarning?: string;
  chanceNote?: string;
  grew: ChangeGroup;
  shrank: ChangeGroup;
  noise: ChangeGroup;
}

interface ChangeGroup {
  count: number;
  largest: [index: number, change: Change][];
}

type Side = [share: number, low: number, high: number, samples: number];

/** The list "functions" has these, the largest change first. */
interface Change extends Named {
  before: Side;
  after: Side;
  gain: number;
  isSignificant: boolean;
}

interface Diff extends DiffSummary {
  changes: Change[];
}

/** Its frames refer to the changes, and beyond those to the names in the part "callers". */
interface DiffFlame {
  frames: Frames;
  whole: string;
  /** Each frame's own amount. */
  before: number[];
  after: number[];
  /** The frames whose share changed beyond the noise, with their callees and without. */
  changed: number[];
  changedOwn: number[];
  /** Sentences that say what is missing from the stacks. */
  gaps: string[];
}
