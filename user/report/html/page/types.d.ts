/* What both pages share. report/types.d.ts and diff/types.d.ts describe the data of each. */

type Child = Node | string | false | undefined;
type Attributes = Record<string, string | number | undefined>;

/** A function, as far as showing and searching its name goes. */
interface Named {
  name: string;
  /** It is left out where it is the same as the name. */
  symbol?: string;
  /** The name of its module, unless that is the program itself. */
  library?: string;
}

/** One screen. It is made anew from the address each time that it is shown. */
interface View {
  element: HTMLElement;
  /** It is called once the element is on the page. */
  enter?: () => void;
  resize?: () => void;
}

interface Tab {
  id: string;
  title: string;
  view: () => View | Promise<View>;
}

interface Page {
  title: string;
  tabs: Tab[];
  functionView: (index: number) => Promise<View>;
  /** It explains the marks on figures. */
  legend: () => Node[];
}

/** The functions of a column and of a filter take the index of a function. */
interface Column {
  id: string;
  title: string;
  /** In pixels. */
  width: number;
  key: (index: number) => number | string;
  cell: (index: number) => Child[];
}

interface Filter {
  id: string;
  title: string;
  includes: (index: number) => boolean;
}

interface TableContent {
  functions: Named[];
  /** The indexes of the rows, in their first order. */
  listed: number[];
  /** The table adds the column of names. */
  columns: Column[];
  filter: { name: string; label: string; options: Filter[] };
  remark: string;
}

/** Both arrays are indexed by frame. A frame comes after its parent; the first is the root. */
interface Frames {
  parents: number[];
  /** The root has -1, and unknown callers have -2. */
  functions: number[];
}

/** One way to draw a flame graph. */
interface Measure {
  id: string;
  title: string;
  remark: string;
  /** Each frame's amount without its callees. */
  own: number[];
  shade: (frame: number) => string;
  /** A text to put after the frame's name. */
  tag?: (frame: number) => string;
  describe: (frame: number, totals: number[]) => [label: string, ...values: Child[]][];
}
