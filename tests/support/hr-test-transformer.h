/* A stack of attention and feed-forward blocks, as text for hr_test_graph(). */
#pragma once

#include <glib.h>

typedef enum
{
  HR_TEST_MASK_INPUT,  /* a tokens × tokens input */
  HR_TEST_MASK_CAUSAL, /* "mask", built from the input's length */
} HrTestMask;

/* The input "x0" is seq × 32. Layer N has four heads, makes "sN" (scores), "pN", "oN", "hN" (the
 * wide layer) and "gN", and ends with "xN", counting from 1. */
char *hr_test_transformer (guint n_layers, guint n_tokens, HrTestMask mask);
