/* Gather and scatter. The elements of a scatter that could meet in one place lie along the inner
 * walk, and take effect in its order. */
enum { OUT, IN, INDICES };

FUNCTION i64
find_move (const HrGpuArgs *args, int j, Memory indices, Offsets at, Memory faults, int *valid)
{
  GLOBAL HrGpuFault *fault = (GLOBAL HrGpuFault *) faults;
  i64 index, size = args->u.index.sizes[j];

  if (j >= args->u.index.count)
    return 0;
  index = load_int (indices + args->operands.offsets[INDICES + j], args->operands.dtypes[INDICES + j], at.of[INDICES + j]);
  if (index >= -size && index < size)
    return (index < 0 ? index + size : index) * args->u.index.strides[j];
  if (CLAIM (&fault->failed))
    {
      fault->index = index;
      fault->size = size;
    }
  *valid = 0;
  return 0;
}

#define FIND_MOVE(at, valid) \
  (find_move (&args, 0, i0, at, faults, valid) + find_move (&args, 1, i1, at, faults, valid) + \
   find_move (&args, 2, i2, at, faults, valid) + find_move (&args, 3, i3, at, faults, valid))
#define UPDATED(old, update) (args.u.index.op == HR_MAP_INPUT ? (update) : combine (args.u.index.op, old, update))
#define INDEX_KERNEL KERNEL (Memory out, Memory in, Memory i0, Memory i1, Memory i2, Memory i3, Memory faults, const HrGpuArgs args)

#ifdef INDEX
/* A thread takes a whole inner walk. */
INDEX_KERNEL
{
  FOR_EACH (item, args.outer.count)
  {
    Offsets corner = OUTER (item);

    for (i64 step = 0; step < args.inner.count; step++)
      {
        Offsets at = INNER (step, corner);
        int valid = 1;
        i64 move = FIND_MOVE (at, &valid);
        i64 to = at.of[OUT] + (args.u.index.scatters ? move : 0), from = at.of[IN] + (args.u.index.scatters ? 0 : move);

        if (!valid)
          break;
        STORE (out, OUT, to, UPDATED (LOAD (out, OUT, to), LOAD (in, IN, from)));
      }
  }
}
#endif

#ifdef LONG_SCATTER
/* A group takes a whole inner walk, an element for each thread at a time. Of the elements that
 * meet, the first one's thread applies them all. */
INDEX_KERNEL
{
  SHARED i64 moves[GROUP];
  SHARED Value updates[GROUP];
  Offsets corner = OUTER (GROUP_INDEX);

  for (i64 first = 0; first < args.inner.count; first += GROUP)
    {
      int leads = first + THREAD < args.inner.count;
      Offsets at = INNER (leads ? first + THREAD : first, corner);
      i64 move = FIND_MOVE (at, &leads);

      moves[THREAD] = leads ? move : INT_LARGEST;
      updates[THREAD] = LOAD (in, IN, at.of[IN]);
      WAIT_FOR_GROUP ();
      for (int i = 0; i < THREAD; i++)
        leads &= moves[i] != move;
      if (leads)
        {
          Value value = LOAD (out, OUT, at.of[OUT] + move);

          for (int i = THREAD; i < GROUP; i++)
            value = moves[i] == move ? AS_STORED (OUT, UPDATED (value, updates[i])) : value;
          STORE (out, OUT, at.of[OUT] + move, value);
        }
      WAIT_FOR_GROUP ();
    }
}
#endif
