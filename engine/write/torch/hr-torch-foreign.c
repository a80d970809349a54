/* Calling an op that only PyTorch knows, as hr-ops-foreign.c describes it. The call comes from the
 * model's file, so it may hold nothing but operands and literals. */
#include "engine/write/torch/hr-torch-writer.h"

#include "engine/rules/hr-node.h"

#define NAME "[A-Za-z_]\\w*+"
#define VALUE                                                                                      \
  "(\\$\\d{1,4}(\\.clone\\(\\))?|#\\d{1,4}|None|True|False|device|-?math\\.(inf|nan)|"             \
  "-?\\d++(\\.\\d++)?(e[-+]\\d++)?|\"[\\w ,.>-]*+\"|torch\\.(bool|u?int\\d++|b?float\\d\\w*+|"     \
  "complex\\d++|strided|channels_last(_3d)?|(contiguous|preserve)_format))"
#define ARGUMENT "(" NAME "=)?(" VALUE "|\\[(" VALUE "(, |(?=\\])))*+\\])"

gboolean
hr_torch_can_call (const HrNode *node)
{
  const char *arguments = hr_node_get_string (node, "arguments", NULL);

  if (arguments == NULL ||
      !g_regex_match_simple ("^(?!.*(__\\w+__\\.__|\\.__\\w+__$|file|save|load|print))"
                             "(?!__)" NAME "(\\." NAME "){1,2}\\z",
                             node->op_type, G_REGEX_RAW, 0) ||
      !g_regex_match_simple ("^(" ARGUMENT "(, |\\z))*+\\z", arguments, G_REGEX_RAW, 0))
    return FALSE;
  for (const char *at = arguments; (at = strpbrk (at, "$#")) != NULL;)
    if (g_ascii_strtoull (++at, NULL, 10) >= node->n_inputs)
      return FALSE;
  return TRUE;
}

const char *
hr_torch_call (HrTorchWriter *self, const HrStatement *statement, gboolean *gives_several)
{
  const HrNode *node = statement->node;
  g_autoptr (GString) text = g_string_new (NULL);

  for (const char *at = hr_node_get_string (node, "arguments", ""); *at != '\0';)
    if (*at == '$' || *at == '#')
      {
        gboolean is_number = *at == '#';
        const HrOperand *input = statement->inputs[g_ascii_strtoull (at + 1, (char **) &at, 10)];

        g_string_append (text, input == NULL ? "None"
                               : is_number   ? hr_torch_number (self, input)
                                             : hr_torch_tensor (self, input));
      }
    else
      g_string_append_c (text, *at++);
  *gives_several = node->n_outputs > 1 || hr_node_get_int (node, "listed", 0) != 0;
  return hr_torch_format (self, "torch.ops.%s(%s)", node->op_type, text->str);
}
