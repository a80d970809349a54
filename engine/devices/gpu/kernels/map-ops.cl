/* The ops of a map that take more than one operator. */
FUNCTION u64
truncate_unsigned (float value)
{
  if (value >= 18446744073709551616.0f)
    return ~(u64) 0;
  return value >= 9223372036854775808.0f ? (u64) value : (u64) truncate_real (value);
}

FUNCTION float
raise_real (float x, float y)
{
  return y == 2 ? x * x : y == 3 ? x * x * x : pow (x, y);
}

FUNCTION float
modulo_real (float x, float y)
{
  x = fmod (x, y);
  return x != 0 && (x < 0) != (y < 0) ? x + y : x;
}

FUNCTION u64
raise_unsigned (u64 base, u64 exponent)
{
  u64 result = 1;

  for (; exponent > 0; exponent >>= 1, base *= base)
    if (exponent & 1)
      result *= base;
  return result;
}

FUNCTION i64
raise_int (i64 base, i64 exponent)
{
  return exponent < 0 && base != 1 && base != -1 ? 0 : (i64) raise_unsigned (base, exponent);
}

FUNCTION i64
divide_int (i64 x, i64 y)
{
  return y == 0 ? 0 : y == -1 ? (i64) (0 - (u64) x) : x / y;
}

FUNCTION i64
remainder_int (i64 x, i64 y)
{
  return y == 0 || y == -1 ? 0 : x % y;
}

FUNCTION i64
modulo_int (i64 x, i64 y)
{
  x = remainder_int (x, y);
  return x != 0 && (x < 0) != (y < 0) ? x + y : x;
}
