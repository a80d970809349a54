#include "tests/support/hr-test-transformer.h"

/* @ is the layer's number, and $ the one before. */
static const char *const layer =
    "; n@ = LayerNormalization(x$, scale); q@ = MatMul(n@, wq); qr@ = Reshape(q@, [-1, 4, 8]); qt@ "
    "= Transpose(qr@, perm=[1, 0, 2])"
    "; k@ = MatMul(n@, wk); kr@ = Reshape(k@, [-1, 4, 8]); kt@ = Transpose(kr@, perm=[1, 2, 0])"
    "; v@ = MatMul(n@, wv); vr@ = Reshape(v@, [-1, 4, 8]); vt@ = Transpose(vr@, perm=[1, 0, 2])"
    "; s@ = MatMul(qt@, kt@); m@ = Add(s@, mask); p@ = Softmax(m@, axis=-1); o@ = MatMul(p@, vt@)"
    "; ot@ = Transpose(o@, perm=[1, 0, 2]); or@ = Reshape(ot@, [-1, 32]); a@ = Add(or@, x$)"
    "; h@ = MatMul(a@, up); r@ = Tanh(h@); g@ = MatMul(r@, down); x@ = Add(g@, a@)";

char *
hr_test_transformer (guint n_layers, guint n_tokens, HrTestMask mask)
{
  GString *text = g_string_new (NULL);

  g_string_append_printf (
      text,
      "x0: f32[seq=%u, 32]; scale: weight f32[32]; wq: weight f32[32, 32]; wk: weight f32[32, 32]; "
      "wv: weight f32[32, 32]; up: weight f32[32, 256]; down: weight f32[256, 32]; ",
      n_tokens);
  if (mask == HR_TEST_MASK_INPUT)
    g_string_append_printf (text, "mask: f32[seq=%u, seq=%u]", n_tokens, n_tokens);
  else
    g_string_append (text, "z = Shape(x0); n = Gather(z, 0); i = Range(0, n, 1); j = Unsqueeze(i, "
                           "[1]); seen = LessOrEqual(i, j); mask = Where(seen, 0.0, -1.0e30)");

  for (guint number = 1; number <= n_layers; number++)
    for (const char *c = layer; *c != '\0'; c++)
      if (*c == '@' || *c == '$')
        g_string_append_printf (text, "%u", number - (*c == '$'));
      else
        g_string_append_c (text, *c);
  return g_string_free (text, FALSE);
}
