/* Which device holds which part of a tensor, and the fields that say so, each pinned or inferred.
 */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_PLACING_CARD (hr_placing_card_get_type ())
G_DECLARE_FINAL_TYPE (HrPlacingCard, hr_placing_card, HR, PLACING_CARD, HrPane)

/* Ids are the whole graph's. @node is HR_NONE, or an op that has the tensor as @operand. */
void hr_placing_card_show (HrPlacingCard *self, guint tensor, guint node, guint operand);

/* A switch between pinned and inferred, which calls @toggled with @data and itself. */
GtkWidget *hr_pin_button_new (const char *field, GCallback toggled, gpointer data);
/* With @infers FALSE, what is not pinned has no value of its own. */
void hr_pin_button_set (GtkWidget *button, gboolean pinned, gboolean infers);
