/* Gather and scatter. A scatter's thread takes in order all the elements that could meet in one
 * place: those along the inner walk. */
enum { OUT, IN, INDICES };

FUNCTION i64
find_move (const HrGpuArgs *args, int j, Memory indices, Offsets at, Memory faults, int *valid)
{
  GLOBAL HrGpuFault *fault = (GLOBAL HrGpuFault *) faults;
  i64 index, size = args->u.index.sizes[j];

  if (j >= args->u.index.count)
    return 0;
  index = load_int (indices + args->operands[INDICES + j].offset, args->operands[INDICES + j].dtype, at.of[INDICES + j]);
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

KERNEL (Memory out, Memory in, Memory i0, Memory i1, Memory i2, Memory i3, Memory faults, const HrGpuArgs args)
{
  FOR_EACH (item, args.outer.count)
  {
    Offsets corner = locate (&args.outer, item, no_offsets ());

    for (i64 step = 0; step < args.inner.count; step++)
      {
        Offsets at = locate (&args.inner, step, corner);
        int valid = 1;
        i64 move = find_move (&args, 0, i0, at, faults, &valid) + find_move (&args, 1, i1, at, faults, &valid) +
                   find_move (&args, 2, i2, at, faults, &valid) + find_move (&args, 3, i3, at, faults, &valid);
        i64 to = at.of[OUT] + (args.u.index.scatters ? move : 0), from = at.of[IN] + (args.u.index.scatters ? 0 : move);

        if (!valid)
          break;
        STORE (out, OUT, to, args.u.index.op == HR_MAP_INPUT ? LOAD (in, IN, from) : combine (args.u.index.op, LOAD (out, OUT, to), LOAD (in, IN, from)));
      }
  }
}
