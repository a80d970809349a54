/* The Python functions in helpers/, which are built into the program. */
#pragma once

#include <glib.h>

typedef struct
{
  const char *name;
  const char *type;
  gboolean is_input; /* it comes before the `*` */
} HrHelperParameter;

typedef struct
{
  const char *name;
  const char *text;
  GArray *parameters; /* HrHelperParameter */
  gboolean is_variadic, returns_several;
} HrHelper;

/* Each follows those that it calls. They live as long as the program. */
const HrHelper *hr_helpers_list (guint *count);
/* NULL if there is none. */
const HrHelper *hr_helper_find (const char *op_type);
const HrHelperParameter *hr_helper_find_parameter (const HrHelper *self, const char *name);

/* An identifier of lower-case ASCII: "MatMulNBits" gives "mat_mul_n_bits". It may be empty. */
char *hr_to_snake_case (const char *text);
