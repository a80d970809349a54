/* Where the N_OPERANDS operands lie at a position. The kernel's arguments are called args. */
#define START(buffer, operand) ((buffer) + args.operands.offsets[operand])
#define OUTER(index) locate (&args, (int) args.inner.rank, (int) args.outer.rank, index, no_offsets ())
#define INNER(index, corner) locate (&args, 0, (int) args.inner.rank, index, corner)
/* For an inner walk of one axis. */
#define ALONG(operand, position) (corner.of[operand] + (position) * args.strides[operand])

typedef struct
{
  i64 of[N_OPERANDS];
} Offsets;

FUNCTION Offsets
no_offsets (void)
{
  Offsets none;

  for (int j = 0; j < N_OPERANDS; j++)
    none.of[j] = 0;
  return none;
}

/* Moves @offsets to position @index along @rank axes, from @first on. The loop is over all axes,
 * since some drivers take only constant subscripts in a kernel's arguments. */
FUNCTION Offsets
locate (const HrGpuArgs *args, int first, int rank, i64 index, Offsets offsets)
{
  for (int axis = HR_GPU_RANK; axis >= 0; axis--)
    if (axis >= first && axis < first + rank)
      {
        i64 position = axis > first ? take_position (&index, args->dims[axis]) : index;

        for (int j = 0; j < N_OPERANDS; j++)
          offsets.of[j] += position * args->strides[axis * HR_GPU_OPERANDS + j];
      }
  return offsets;
}
