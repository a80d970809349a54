/* For every kernel but the map. One of FLOAT32, ANY_REAL and ANY_INTEGER says what it computes in.
 * Its buffers are named as its operands are, in lower case. */
#ifdef ANY_INTEGER
typedef i64 Value;
#define HIGHEST INT_LARGEST
#define LOWEST (~INT_LARGEST)
#define LOAD_AS load_int
#define STORE_AS store_int
#define ROUND_AS wrap_int
#define MAGNITUDE(x) ((i64) INT_MAGNITUDE (x))
#else
typedef float Value;
#define HIGHEST REAL_INFINITY
#define LOWEST (-REAL_INFINITY)
#define LOAD_AS load_real
#define STORE_AS store_real
#define ROUND_AS round_real
#define MAGNITUDE fabs
#endif

#ifdef FLOAT32
#define TYPE_OF(operand) HR_F32
#else
#define TYPE_OF(operand) args.operands.dtypes[operand]
#endif

#define IS_PRESENT(operand) (args.operands.dtypes[operand] != 0)
#define LOAD(buffer, operand, index) LOAD_AS (START (buffer, operand), TYPE_OF (operand), index)
#define STORE(buffer, operand, index, value) STORE_AS (START (buffer, operand), TYPE_OF (operand), index, value)
#define AS_STORED(operand, value) ROUND_AS (value, TYPE_OF (operand))
#define STORE_POSITION(buffer, operand, index, value) (AT (i64, START (buffer, operand), index) = (value))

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

/* Values combined so far. A sum of floats keeps what rounding took from it and gives that back with
 * the next term (Kahan), so its error does not grow with its length. */
typedef struct
{
  Value value, excess;
} Total;

FUNCTION Total
start_total (Value value)
{
  Total total = { value, 0 };

  return total;
}

FUNCTION void
take_in (Total *total, i64 op, Value x)
{
  Value term = x - total->excess, value = combine (op, total->value, term);

#ifndef ANY_INTEGER
  Value excess = (value - total->value) - term;

  total->excess = op == HR_MAP_ADD && fabs (excess) < REAL_INFINITY ? excess : 0;
#endif
  total->value = value;
}

/* Under, at or over 0. NaN is the largest value. */
FUNCTION int
compare (Value x, Value y)
{
  return (x > y) - (x < y) + (x != x) - (y != y);
}
