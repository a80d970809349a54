/* One stage of a chain, within its kernel. Before it stand its team, its operands by name, and the
 * place of its CONSTANTS. */
#ifdef MAP
#undef MAP
for (i64 i = team.member; i < (IS_NARROW ? team.leads : team.length); i += team.size)
  {
    Offsets at = INNER (i, team.corner);
    Result made;

    EVALUATE (made);
    STORE_RESULT (made);
  }
#undef EVALUATE
#undef STORE_RESULT
#endif

#ifdef REDUCE
#undef REDUCE
{
  i64 kind = SETTING;
  i64 op = kind == HR_REDUCE_MAX ? HR_MAP_MAX : kind == HR_REDUCE_MIN ? HR_MAP_MIN : kind == HR_REDUCE_PRODUCT ? HR_MAP_MUL : HR_MAP_ADD;
    Total own = start_total (get_neutral (op));
  Value total;

  FOR_ROW (i)
  {
    Value x = ELEMENT (i);

    take_in (&own, op, kind == HR_REDUCE_SUM_SQUARE ? x * x : kind == HR_REDUCE_SUM_ABS ? MAGNITUDE (x) : x);
  }
  total = fold (partials, team, op, own);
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
#undef FIND
/* The position of the largest or the smallest value, of which NaN is both. */
{
  i64 op = SETTING == HR_REDUCE_ARG_MAX ? HR_MAP_MAX : HR_MAP_MIN, last = FLAG;
  i64 position = -1;
  Value best = get_neutral (op);

  FOR_ROW (i)
  {
    best = combine (op, best, ELEMENT (i));
  }
  best = fold (partials, team, op, start_total (best));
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
#undef SOFTMAX
/* Also the reduction to log (sum (exp (x))). */
{
  float maximum = LOWEST, sum, shift, factor;
  Total own = start_total (0);

  FOR_ROW (i)
  {
    maximum = combine (HR_MAP_MAX, maximum, ELEMENT (i));
  }
  maximum = fold (partials, team, HR_MAP_MAX, start_total (maximum));
  shift = maximum == LOWEST ? 0 : maximum;
  FOR_ROW (i)
  {
    take_in (&own, HR_MAP_ADD, exp (ELEMENT (i) - shift));
  }
  sum = fold (partials, team, HR_MAP_ADD, own);
  if (SETTING == HR_REDUCE_LOG_SUM_EXP)
    {
      STORE_FIGURE (out, OUT, fabs (maximum) == HIGHEST ? maximum : maximum + log (sum));
      team.length = 0;
    }
  factor = IS_PRESENT (SECOND) ? 1 : 1 / sum;
  if (FLAG)
    factor = log (factor);
  FOR_ROW (i)
  {
    Offsets at = INNER (i, team.corner);
    float x = LOAD (in, IN, at.of[IN]) - shift;

    STORE (out, OUT, at.of[OUT], FLAG ? x + factor : exp (x) * factor);
  }
  STORE_FIGURE (first, FIRST, maximum);
  STORE_FIGURE (second, SECOND, sum);
}
#endif

#ifdef NORMALISE
#undef NORMALISE
{
  Total sum = start_total (0), squares = start_total (0);
  float mean, factor;

  for (i64 i = team.member; i < team.length && !FLAG; i += team.size)
    take_in (&sum, HR_MAP_ADD, ELEMENT (i));
  mean = fold (partials, team, HR_MAP_ADD, sum) / (float) args.inner.count;
  FOR_ROW (i)
  {
    float x = ELEMENT (i) - mean;

    take_in (&squares, HR_MAP_ADD, x * x);
  }
  factor = 1 / sqrt (fold (partials, team, HR_MAP_ADD, squares) / (float) args.inner.count + FLOAT_FROM_BITS (SETTING));
  FOR_ROW (i)
  {
    Offsets at = INNER (i, team.corner);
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
