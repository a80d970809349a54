/* For every kernel but the map. One of FLOAT32, ANY_REAL and ANY_INTEGER says what it computes in.
 * Its arguments are called args, and its buffers are named as its operands are, in lower case. */
#ifdef ANY_INTEGER
typedef i64 Value;
#define HIGHEST INT_LARGEST
#define LOWEST (~INT_LARGEST)
#define LOAD_AS load_int
#define STORE_AS store_int
#else
typedef float Value;
#define HIGHEST REAL_INFINITY
#define LOWEST (-REAL_INFINITY)
#define LOAD_AS load_real
#define STORE_AS store_real
#endif

#ifdef FLOAT32
#define TYPE_OF(operand) HR_F32
#else
#define TYPE_OF(operand) args.operands[operand].dtype
#endif

#define IS_PRESENT(operand) (args.operands[operand].dtype != 0)
#define START(buffer, operand) ((buffer) + args.operands[operand].offset)
#define LOAD(buffer, operand, index) LOAD_AS (START (buffer, operand), TYPE_OF (operand), index)
#define STORE(buffer, operand, index, value) STORE_AS (START (buffer, operand), TYPE_OF (operand), index, value)
#define STORE_POSITION(buffer, operand, index, value) (AT (i64, START (buffer, operand), index) = (value))

typedef struct
{
  i64 of[HR_GPU_OPERANDS];
} Offsets;

FUNCTION Offsets
no_offsets (void)
{
  Offsets none = { { 0, 0, 0, 0, 0, 0 } };

  return none;
}

/* Moves @offsets to position @index of @walk. */
FUNCTION Offsets
locate (const HrGpuWalk *walk, i64 index, Offsets offsets)
{
  for (int axis = (int) walk->rank - 1; axis > 0; axis--)
    {
      i64 position = take_position (&index, walk->dims[axis]);

      for (int j = 0; j < HR_GPU_OPERANDS; j++)
        offsets.of[j] += position * walk->strides[axis][j];
    }
  for (int j = 0; j < HR_GPU_OPERANDS; j++)
    offsets.of[j] += index * walk->strides[0][j];
  return offsets;
}

FUNCTION Value
combine (i64 op, Value x, Value y)
{
  return op == HR_MAP_ADD ? x + y : op == HR_MAP_MUL ? x * y : op == HR_MAP_MIN ? SMALLER (x, y) : LARGER (x, y);
}

FUNCTION Value
get_neutral (i64 op)
{
  return op == HR_MAP_ADD ? (Value) 0 : op == HR_MAP_MUL ? (Value) 1 : op == HR_MAP_MIN ? HIGHEST : LOWEST;
}

/* Under, at or over 0. NaN is the largest value. */
FUNCTION int
compare (Value x, Value y)
{
  return (x > y) - (x < y) + (x != x) - (y != y);
}
