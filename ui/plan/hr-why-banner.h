/* What makes the peak without a plan, and anything about the sizes that needs an answer. */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_WHY_BANNER (hr_why_banner_get_type ())
G_DECLARE_FINAL_TYPE (HrWhyBanner, hr_why_banner, HR, WHY_BANNER, HrPane)

/* In a lesson, the sentences would give the answers away. */
void hr_why_banner_set_quiet (HrWhyBanner *self, gboolean is_quiet);

/* "batch 2 · seq 77", of every dimension or of those that nobody chose. NULL if there is none. */
char *hr_graph_describe_dims (const HrGraph *graph, gboolean unchosen_only);
