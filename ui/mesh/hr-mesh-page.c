#include "ui/mesh/hr-mesh-page.h"

#include "ui/mesh/hr-device-curves.h"
#include "ui/mesh/hr-exchange-list.h"
#include "ui/mesh/hr-mesh-card.h"
#include "ui/mesh/hr-op-card.h"

GtkWidget *
hr_mesh_page_new (HrDocument *document)
{
  GtkWidget *page = gtk_box_new (GTK_ORIENTATION_VERTICAL, 14);
  GtkWidget *curves, *hint;

  hr_add_classes (page, "sidebar-page mesh-page");
  gtk_widget_set_hexpand (page, FALSE);
  hr_append (page, hr_pane_new (HR_TYPE_MESH_CARD, document));
  hint = hr_append (
      page,
      hr_text_label_new (_ ("When one device is not enough, split the model over several. Pick a "
                            "way to start, or give each device’s memory for a suggestion."),
                         "dim-label"));
  curves = hr_append (page, hr_pane_new (HR_TYPE_DEVICE_CURVES, document));
  g_object_bind_property (curves, "visible", hint, "visible",
                          G_BINDING_SYNC_CREATE | G_BINDING_INVERT_BOOLEAN);
  hr_append (page, hr_pane_new (HR_TYPE_EXCHANGE_LIST, document));
  hr_append (page, hr_pane_new (HR_TYPE_OP_CARD, document));
  return hr_scroller_new (page);
}
