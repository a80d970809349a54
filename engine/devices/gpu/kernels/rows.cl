/* Reduce, softmax and normalise. A team of threads shares each row. Every thread of a group must
 * reach each fold, so a team past the last row goes through the motions on an empty one. */
enum { IN, GAIN, BIAS, OUT, FIRST, SECOND };

typedef struct
{
  Offsets corner;
  i64 length;
  int member, size;
  int spacing; /* between the threads of two neighbouring members */
  int leads;   /* it stores the row's figures */
} Team;

FUNCTION Team
join_team (const HrGpuArgs *args)
{
  int size = (int) args->u.rows.team, teams = GROUP / size, across = (int) args->u.rows.across;
  i64 row = args->u.rows.first_row + GROUP_INDEX * teams + (across ? THREAD % teams : THREAD / size);
  Team team;

  team.corner = locate (&args->outer, row, no_offsets ());
  team.length = row < args->outer.count ? args->inner.count : 0;
  team.member = across ? THREAD / teams : THREAD % size;
  team.size = size;
  team.spacing = across ? teams : 1;
  team.leads = team.member == 0 && row < args->outer.count;
  return team;
}

#define FOR_ROW(i) for (i64 i = team.member; i < team.length; i += team.size)
#define ELEMENT(i) LOAD (in, IN, locate (&args.inner, i, team.corner).of[IN])
#define STORE_FIGURE(buffer, operand, value) \
  if (team.leads && IS_PRESENT (operand)) \
  STORE (buffer, operand, team.corner.of[operand], value)

/* Gives every member the whole team's @value, combined. Two steps keep it short for a team of any
 * size, with no loop around a barrier. */
FUNCTION Value
fold (SHARED_POINTER Value *partials, Team team, i64 op, Value value)
{
  int leader = THREAD - team.member * team.spacing, heads = team.size < 16 ? team.size : 16;

  partials[THREAD] = value;
  WAIT_FOR_GROUP ();
  for (int i = team.member + heads; team.member < heads && i < team.size; i += heads)
    value = combine (op, value, partials[leader + i * team.spacing]);
  partials[GROUP + THREAD] = value;
  WAIT_FOR_GROUP ();
  value = get_neutral (op);
  for (int i = 0; i < heads; i++)
    value = combine (op, value, partials[GROUP + leader + i * team.spacing]);
  return value;
}

#define ROW_KERNEL KERNEL (Memory in, Memory gain, Memory bias, Memory out, Memory first, Memory second, const HrGpuArgs args)

#ifdef REDUCE
ROW_KERNEL
{
  SHARED Value partials[2 * GROUP];
  Team team = join_team (&args);
  i64 kind = args.u.rows.op;
  i64 op = kind == HR_REDUCE_MAX ? HR_MAP_MAX : kind == HR_REDUCE_MIN ? HR_MAP_MIN : kind == HR_REDUCE_PRODUCT ? HR_MAP_MUL : HR_MAP_ADD;
  Value total = get_neutral (op);

  FOR_ROW (i)
  {
    Value x = ELEMENT (i);

    total = combine (op, total, kind == HR_REDUCE_SUM_SQUARE ? x * x : kind == HR_REDUCE_SUM_ABS && x < 0 ? -x : x);
  }
  total = fold (partials, team, op, total);
#ifdef ANY_INTEGER
  if (kind == HR_REDUCE_MEAN && team.length > 0)
#else
  if (kind == HR_REDUCE_MEAN)
#endif
    total /= (Value) team.length;
  STORE_FIGURE (out, OUT, total);
}
#endif

#ifdef FIND
/* The position of the largest or the smallest value, of which NaN is both. */
ROW_KERNEL
{
  SHARED Value partials[2 * GROUP];
  SHARED i64 positions[GROUP];
  Team team = join_team (&args);
  i64 op = args.u.rows.op == HR_REDUCE_ARG_MAX ? HR_MAP_MAX : HR_MAP_MIN, last = args.u.rows.flag;
  i64 position = -1;
  Value best = get_neutral (op);

  FOR_ROW (i)
  {
    best = combine (op, best, ELEMENT (i));
  }
  best = fold (partials, team, op, best);
  FOR_ROW (i)
  {
    if ((last || position < 0) && compare (ELEMENT (i), best) == 0)
      position = i;
  }
  positions[THREAD] = position;
  WAIT_FOR_GROUP ();
  for (int i = 1; team.leads && i < team.size; i++)
    {
      i64 other = positions[THREAD + i * team.spacing];

      if (other >= 0 && (position < 0 || (other > position) == (last != 0)))
        position = other;
    }
  if (team.leads)
    STORE_POSITION (out, OUT, team.corner.of[OUT], position);
}
#endif

#ifdef SOFTMAX
/* Also the reduction to log (sum (exp (x))). */
ROW_KERNEL
{
  SHARED Value partials[2 * GROUP];
  Team team = join_team (&args);
  float maximum = LOWEST, sum = 0, shift, factor;

  FOR_ROW (i)
  {
    maximum = combine (HR_MAP_MAX, maximum, ELEMENT (i));
  }
  maximum = fold (partials, team, HR_MAP_MAX, maximum);
  shift = maximum == LOWEST ? 0 : maximum;
  FOR_ROW (i)
  {
    sum += exp (ELEMENT (i) - shift);
  }
  sum = fold (partials, team, HR_MAP_ADD, sum);
  if (args.u.rows.op == HR_REDUCE_LOG_SUM_EXP)
    {
      STORE_FIGURE (out, OUT, fabs (maximum) == HIGHEST ? maximum : maximum + log (sum));
      team.length = 0;
    }
  factor = IS_PRESENT (SECOND) ? 1 : 1 / sum;
  if (args.u.rows.flag)
    factor = log (factor);
  FOR_ROW (i)
  {
    Offsets at = locate (&args.inner, i, team.corner);
    float x = LOAD (in, IN, at.of[IN]) - shift;

    STORE (out, OUT, at.of[OUT], args.u.rows.flag ? x + factor : exp (x) * factor);
  }
  STORE_FIGURE (first, FIRST, maximum);
  STORE_FIGURE (second, SECOND, sum);
}
#endif

#ifdef NORMALISE
ROW_KERNEL
{
  SHARED Value partials[2 * GROUP];
  Team team = join_team (&args);
  float mean = 0, squares = 0, factor;

  for (i64 i = team.member; i < team.length && !args.u.rows.flag; i += team.size)
    mean += ELEMENT (i);
  mean = fold (partials, team, HR_MAP_ADD, mean) / (float) args.inner.count;
  FOR_ROW (i)
  {
    float x = ELEMENT (i) - mean;

    squares += x * x;
  }
  factor = 1 / sqrt (fold (partials, team, HR_MAP_ADD, squares) / (float) args.inner.count + args.u.rows.epsilon);
  FOR_ROW (i)
  {
    Offsets at = locate (&args.inner, i, team.corner);
    float y = (LOAD (in, IN, at.of[IN]) - mean) * factor;

    if (IS_PRESENT (GAIN))
      y *= LOAD (gain, GAIN, at.of[GAIN]);
    if (IS_PRESENT (BIAS))
      y += LOAD (bias, BIAS, at.of[BIAS]);
    STORE (out, OUT, at.of[OUT], y);
  }
  STORE_FIGURE (first, FIRST, mean);
  STORE_FIGURE (second, SECOND, factor);
}
#endif
