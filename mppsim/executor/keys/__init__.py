"""Hash tables and their substitutes, for joins, aggregates and windows.

They all do one job: they *number* keys, giving the distinct keys the numbers 0, 1, 2, ... An
operator then keeps its own data, such as build rows or running sums, in arrays indexed by number.

A key is first made into *words*, integers of up to 64 bits. `encoding` turns a column of any type
into integer columns, and `packing` combines those into as few words as their ranges allow.

A join knows all its keys before it looks any up, and uses `index.KeyIndex`, which picks:

- `bitmap.RankedBitmap`, if the words are dense in their range;
- `tables.HashTable`, for any other single word. A small one that is probed often copies itself
  into a `perfect.PerfectTable`;
- `strings.StringTable`, for keys of several words. It also gives text its integer codes.

Grouping meets its keys batch by batch, and uses `grouper.Grouper`, which picks:

- `runs.SortedRuns`, for as long as a key of one column arrives in order;
- `tables.DirectTable`, if the words are dense, and otherwise a hash table or a string table.

In a table too large for the TLB, a batch's lookups are first sorted by region of memory, with a
`kernels.regions.Reordering`.

An aggregate with many groups has two more shortcuts. `offsets.OffsetGroups` needs no table for
integer keys that nearly fill their ranges, and `dependent.DependentGrouper` avoids hashing text
that an integer key determines. doc/architecture.md has what each structure gains.
"""
