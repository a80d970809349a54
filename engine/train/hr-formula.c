#include "engine/train/hr-formula.h"

typedef struct
{
  const char *at;
  guint n_inputs;
  guint input; /* what i stands for */
  HrFormula *formula;
  GHashTable *variables; /* from an interned name to its term */
} Parser;

static guint parse_expression (Parser *self, guint level);

static const HrFormulaTerm *
get_term (const Parser *self, guint term)
{
  return &g_array_index (self->formula->terms, HrFormulaTerm, term);
}

/* Equal terms are one, so what two results share is computed once. */
static guint
add_term (Parser *self, HrFormulaTerm term)
{
  GArray *terms = self->formula->terms;

  for (guint i = terms->len; i-- > 0;)
    {
      const HrFormulaTerm *old = get_term (self, i);

      if (old->kind == term.kind && old->index == term.index && old->number == term.number &&
          old->name == term.name &&
          memcmp (old->operands, term.operands, sizeof term.operands) == 0)
        return i;
    }
  g_array_append_val (terms, term);
  return terms->len - 1;
}

static guint
add_number (Parser *self, double number)
{
  return add_term (self, (HrFormulaTerm){ HR_TERM_NUMBER, .number = number });
}

/* Works out what is known already, and drops a step that changes nothing. */
static guint
add_binary (Parser *self, char sign, guint a, guint b)
{
  static const char *const ops[] = {
    ['+'] = "Add", ['-'] = "Sub", ['*'] = "Mul", ['/'] = "Div", ['<'] = "Less", ['>'] = "Greater"
  };
  double left = get_term (self, a)->number, right = get_term (self, b)->number;
  gboolean by_number = sign != '<' && sign != '>' && get_term (self, b)->kind == HR_TERM_NUMBER;

  if (by_number && get_term (self, a)->kind == HR_TERM_NUMBER)
    return add_number (self, sign == '+'   ? left + right
                             : sign == '-' ? left - right
                             : sign == '*' ? left * right
                                           : left / right);
  if (by_number && right == (sign == '*' || sign == '/' ? 1 : 0))
    return a;
  return add_term (self,
                   (HrFormulaTerm){ HR_TERM_OP, .name = g_intern_static_string (ops[(int) sign]),
                                    .n_operands = 2, .operands = { a, b } });
}

/* Takes the next character if it is one of @signs, and otherwise gives 0. */
static char
accept (Parser *self, const char *signs)
{
  while (*self->at == ' ')
    self->at++;
  return *self->at != '\0' && strchr (signs, *self->at) != NULL ? *self->at++ : '\0';
}

static void
expect (Parser *self, const char *sign)
{
  if (!accept (self, sign))
    g_error ("A gradient formula lacks “%s” before “%s”", sign, self->at);
}

static const char *
parse_name (Parser *self)
{
  g_autoptr (GString) name = g_string_new (NULL);

  accept (self, "");
  for (; g_ascii_isalnum (*self->at) || *self->at == '_'; self->at++)
    g_string_append_c (name, *self->at);
  return g_intern_string (name->str);
}

/* The input that "x2" or "xi" names, or HR_NONE. */
static guint
find_input (const Parser *self, const char *name)
{
  if (name[0] != 'x' || (name[1] != 'i' && !g_ascii_isdigit (name[1])))
    return HR_NONE;
  return name[1] == 'i' ? self->input : (guint) g_ascii_digit_value (name[1]);
}

static guint
parse_call (Parser *self, const char *name)
{
  static const char *const calls[] = { "sum",     "mean",       "spread", "share", "fit",
                                       "channel", "by_channel", "real",   "same" };
  HrFormulaTerm term = { HR_TERM_OP, .name = name };

  for (guint i = 0; i < G_N_ELEMENTS (calls); i++)
    if (g_str_equal (name, calls[i]))
      term.kind = HR_TERM_SUM + i;
  do
    {
      g_assert (term.n_operands < HR_TERM_MAX_OPERANDS);
      term.operands[term.n_operands++] = parse_expression (self, 0);
    }
  while (accept (self, ","));
  expect (self, ")");
  return add_term (self, term);
}

static guint
parse_word (Parser *self)
{
  const char *name = parse_name (self);
  gpointer term;

  if (accept (self, "("))
    return parse_call (self, name);
  if (find_input (self, name) != HR_NONE)
    return add_term (self, (HrFormulaTerm){ HR_TERM_INPUT, find_input (self, name) });
  if (g_str_equal (name, "own"))
    return add_term (self, (HrFormulaTerm){ HR_TERM_OWN, self->input });
  if (g_str_equal (name, "count"))
    return add_number (self, self->n_inputs);
  if (g_str_equal (name, "y") || g_str_equal (name, "g"))
    return add_term (self, (HrFormulaTerm){ *name == 'y' ? HR_TERM_OUTPUT : HR_TERM_GRADIENT });
  if (!g_hash_table_lookup_extended (self->variables, name, NULL, &term))
    g_error ("A gradient formula uses “%s”, which it has not set", name);
  return GPOINTER_TO_UINT (term);
}

static guint
parse_operand (Parser *self)
{
  const char *name;
  guint term;

  switch (accept (self, "-($"))
    {
    case '-':
      term = parse_operand (self);
      return add_binary (self, '*', term, add_number (self, -1));
    case '(':
      term = parse_expression (self, 0);
      expect (self, ")");
      return term;
    case '$':
      name = parse_name (self);
      term = parse_operand (self);
      return add_term (self,
                       (HrFormulaTerm){ HR_TERM_ATTRIBUTE, .number = get_term (self, term)->number,
                                        .name = name });
    default:
      return g_ascii_isdigit (*self->at)
                 ? add_number (self, g_ascii_strtod (self->at, (char **) &self->at))
                 : parse_word (self);
    }
}

/* @level is 0 for a whole expression, and rises as the signs bind more tightly. */
static guint
parse_expression (Parser *self, guint level)
{
  static const char *const signs[] = { "<>", "+-", "*/" };
  guint term;

  if (level == G_N_ELEMENTS (signs))
    return parse_operand (self);
  term = parse_expression (self, level + 1);
  for (char sign; (sign = accept (self, signs[level]));)
    term = add_binary (self, sign, term, parse_expression (self, level + 1));
  return term;
}

static void
parse_statement (Parser *self)
{
  const char *name = parse_name (self), *start;
  gboolean is_for_each = g_str_equal (name, "dxi");
  guint first;

  expect (self, "=");
  start = self->at;
  self->input = 0;
  first = name[0] == 'd' ? find_input (self, name + 1) : HR_NONE;
  if (first == HR_NONE)
    {
      g_hash_table_insert (self->variables, (gpointer) name,
                           GUINT_TO_POINTER (parse_expression (self, 0)));
      return;
    }
  for (self->input = first; self->input < (is_for_each ? self->n_inputs : first + 1); self->input++)
    {
      guint term;

      self->at = start;
      term = parse_expression (self, 0);
      if (self->input < self->n_inputs)
        self->formula->results[self->input] = term;
    }
}

static HrFormula *
formula_new (const char *text, guint n_inputs)
{
  g_autoptr (GHashTable) variables = g_hash_table_new (NULL, NULL);
  Parser parser = { text, n_inputs, 0, g_new (HrFormula, 1), variables };

  parser.formula->terms = g_array_new (FALSE, FALSE, sizeof (HrFormulaTerm));
  parser.formula->results = memset (g_new (guint, n_inputs + 1), 0xff, n_inputs * sizeof (guint));
  while (*parser.at != '\0')
    {
      parse_statement (&parser);
      if (*parser.at != '\0')
        expect (&parser, ";");
    }
  return parser.formula;
}

const HrFormula *
hr_formula_get (const HrGradientRule *rule, const HrNode *node, gboolean *cached)
{
  static GMutex lock;
  static GHashTable *formulas;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  g_autofree char *key =
      g_strdup_printf ("%p %u %u", (gconstpointer) rule, node->n_inputs, node->n_outputs);
  HrFormula *formula;

  if (formulas == NULL)
    formulas = g_hash_table_new (g_str_hash, g_str_equal);
  formula = g_hash_table_lookup (formulas, key);
  if (cached != NULL)
    *cached = formula != NULL;
  if (formula == NULL)
    {
      formula = formula_new (rule->formula, node->n_inputs);
      g_hash_table_insert (formulas, g_steal_pointer (&key), formula);
    }
  return formula;
}
