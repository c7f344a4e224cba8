Contexts:
  - Guid: 7941028638151527456
    TotalRootEntryCount: 1
    Counters: [ 1, 10, 990 ]
    Unhandled:
      - { Guid: 3, Counters: [ 4, 0 ] }
    Callsites:
      - [ ]
      - - { Guid: 5515620527165104600, Counters: [ 990 ] }
        - Guid: 2
          Counters: [ 10, 5 ]
          Callsites: [ [ { Guid: 2, Counters: [ 5, 0 ] } ] ]
  - { Guid: 1, TotalRootEntryCount: 7, Counters: [ 1 ] }
FlatProfiles:
  - { Guid: 3, Counters: [ 18446744073709551615, 1 ] }
