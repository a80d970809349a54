#include "ui/widgets/hr-glossary.h"

#include "engine/base/hr-error.h"

static const struct
{
  const char *name, *meaning;
} terms[HR_N_TERMS] = {
  [HR_TERM_ALIVE] = { N_ ("alive"), N_ ("A tensor is alive from the op that makes it to the last "
                                        "op that reads it, and takes memory all that time.") },
  [HR_TERM_ARENA] = { N_ ("arena"), N_ ("The working memory of a run: every tensor but the "
                                        "weights, with gaps and scratch space.") },
  [HR_TERM_BUDGET] = { N_ ("budget"), N_ ("The most memory that a run may take.") },
  [HR_TERM_BUFFER] = { N_ ("buffer"),
                       N_ ("A stretch of the arena that holds one tensor after another.") },
  [HR_TERM_CHUNK] = { N_ ("chunk"), N_ ("A few positions along one axis, which go through a "
                                        "region’s ops before the next few do.") },
  [HR_TERM_COUNTED] = { N_ ("counted"),
                        N_ ("The bytes that stepping has really allocated, tensor by tensor.") },
  [HR_TERM_DIFFERENCE] = { N_ ("largest difference"),
                           N_ ("How far any number of the results moves with the plan. Rounding "
                               "moves it a little.") },
  [HR_TERM_FLOOR] = { N_ ("floor"), N_ ("What the inputs and outputs take. No plan goes lower.") },
  [HR_TERM_HALO] = { N_ ("halo"),
                     N_ ("The neighbouring positions that a convolution reads beyond its chunk.") },
  [HR_TERM_MEASURED] = { N_ ("measured"), N_ ("What the operating system saw a real run take, "
                                              "without the weights.") },
  [HR_TERM_MESH] = { N_ ("mesh"), N_ ("Several devices that share a model.") },
  [HR_TERM_OP] = { N_ ("op"), N_ ("One operation of the model, such as a matrix product. Running "
                                  "it is a step.") },
  [HR_TERM_PEAK] = { N_ ("peak"), N_ ("The most tensor bytes that are alive at once.") },
  [HR_TERM_PLAN] = { N_ ("plan"), N_ ("Regions and rebuilt tensors that lower the peak, and leave "
                                      "the results as they are.") },
  [HR_TERM_PREDICTED] = { N_ ("predicted"),
                          N_ ("Worked out from the model’s shapes, without running it.") },
  [HR_TERM_REBUILT] = { N_ ("rebuilt"),
                        N_ ("Computed again wherever it is read, in place of being kept.") },
  [HR_TERM_REGION] = { N_ ("region"), N_ ("A stretch of ops that runs as a loop, one chunk at a "
                                          "time, so that its large tensors never exist whole.") },
  [HR_TERM_SCRATCH] = { N_ ("gaps and scratch"),
                        N_ ("Memory that holds no tensor at the peak: holes between tensors, the "
                            "kernels’ working space, and what a runtime keeps.") },
  [HR_TERM_TARGET] = { N_ ("target"), N_ ("The runtime and the device that the figures are for.") },
  [HR_TERM_WEIGHTS] = { N_ ("weights"), N_ ("The numbers that the model has learnt. They stay in "
                                            "memory for the whole run.") },
};

const char *
hr_term_get_name (HrGlossaryTerm self)
{
  return _ (terms[self].name);
}

const char *
hr_term_get_meaning (HrGlossaryTerm self)
{
  return _ (terms[self].meaning);
}

void
hr_explain (GtkWidget *widget, HrGlossaryTerm term)
{
  gtk_widget_set_tooltip_text (widget, hr_term_get_meaning (term));
}
