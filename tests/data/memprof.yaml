---
HeapProfileRecords:
  - GUID: leaf
    AllocSites:
      - Callstack:
          - { Function: leaf, LineOffset: 1, Column: 10, IsInlineFrame: true }
          - { Function: left, LineOffset: 2, Column: 3, IsInlineFrame: false }
          - { Function: main, LineOffset: 7, Column: 7, IsInlineFrame: false }
        MemInfoBlock: { AllocCount: 1, TotalSize: 64, TotalLifetime: 300000 }
      - Callstack:
          - { Function: leaf, LineOffset: 1, Column: 10, IsInlineFrame: false }
          - { Function: main, LineOffset: 7, Column: 7, IsInlineFrame: false }
        MemInfoBlock: { AllocCount: 9, TotalSize: 90, TotalLifetimeAccessDensity: 500 }
  - GUID: main
    CallSites:
      - Frames:
          - { Function: main, LineOffset: 7, Column: 7, IsInlineFrame: false }
        CalleeGuids: [ left, leaf ]
...
