/* Scan, sort and resample. The inner walk is the one axis that they work along. */
enum { OUT, IN, THIRD };

#define LINE_KERNEL KERNEL (Memory out, Memory in, Memory third, const HrGpuArgs args)

#ifdef SCAN
LINE_KERNEL
{
  FOR_EACH (line, args.outer.count)
  {
    Offsets corner = OUTER (line);
    Total total = start_total (0);

    for (i64 step = 0; step < args.inner.count; step++)
      {
        i64 i = args.u.line.reverse ? args.inner.count - 1 - step : step;
        Value before = total.value;

        take_in (&total, HR_MAP_ADD, LOAD (in, IN, ALONG (IN, i)));
        STORE (out, OUT, ALONG (OUT, i), args.u.line.exclusive ? before : total.value);
      }
  }
}
#endif

#ifdef SORT
/* An element's place is the number of those that come before it. */
LINE_KERNEL
{
  FOR_EACH (item, args.outer.count * args.inner.count)
  {
    i64 line = item, i = take_position (&line, args.inner.count), place = 0;
    Offsets corner = OUTER (line);
    Value x = LOAD (in, IN, ALONG (IN, i));

    for (i64 j = 0; j < args.inner.count && place < args.u.line.wanted; j++)
      {
        int order = compare (LOAD (in, IN, ALONG (IN, j)), x);

        place += order == 0 ? j < i : (order > 0) == (args.u.line.reverse != 0);
      }
    if (place < args.u.line.wanted && IS_PRESENT (OUT))
      STORE (out, OUT, ALONG (OUT, place), x);
    if (place < args.u.line.wanted && IS_PRESENT (THIRD))
      STORE_POSITION (third, THIRD, ALONG (THIRD, place), i);
  }
}
#endif

#ifdef RESAMPLE
/* The outer walk has every axis. Its third operand counts positions, each a row of taps. */
LINE_KERNEL
{
  FOR_EACH (item, args.outer.count)
  {
    Offsets corner = OUTER (item);
    float total = 0;

    for (i64 i = 0; i < args.u.resample.taps; i++)
      {
        HrGpuTap tap = AT (HrGpuTap, third, corner.of[THIRD] * args.u.resample.taps + i);

        if (tap.weight != 0)
          total += tap.weight * (tap.position < 0 ? args.u.resample.fill : LOAD (in, IN, corner.of[IN] + tap.position * args.u.resample.stride));
      }
    STORE (out, OUT, corner.of[OUT], total);
  }
}
#endif
