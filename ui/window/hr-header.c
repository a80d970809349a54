#include "ui/window/hr-header.h"

#include "ui/window/hr-settings.h"

GMenuModel *
hr_menu_new (const HrMenuItem *items)
{
  GMenu *menu = g_menu_new ();

  while (items->label != NULL)
    {
      g_autoptr (GMenu) section = g_menu_new ();

      for (; items->action != NULL; items++)
        g_menu_append (section, _ (items->label), items->action);
      g_menu_append_section (menu, NULL, G_MENU_MODEL (section));
      if (items->label != NULL)
        items++;
    }
  return G_MENU_MODEL (menu);
}

static GMenuModel *
create_recent_menu (void)
{
  g_auto (GStrv) paths = hr_settings_dup_recent ();
  g_autoptr (GMenu) recent = g_menu_new ();
  GMenu *menu = g_menu_new ();

  for (guint i = 0; paths[i] != NULL; i++)
    {
      g_autofree char *name = g_filename_display_basename (paths[i]);
      g_autoptr (GString) label = g_string_new (name);
      g_autoptr (GMenuItem) item = NULL;

      g_string_replace (label, "_", "__", 0);
      item = g_menu_item_new (label->str, NULL);
      g_menu_item_set_action_and_target_value (item, "win.open-path",
                                               g_variant_new_bytestring (paths[i]));
      g_menu_append_item (recent, item);
    }
  g_menu_append (menu, _ ("_Examples and Lessons"), "win.gallery");
  g_menu_prepend_section (menu, NULL, G_MENU_MODEL (recent));
  return G_MENU_MODEL (menu);
}

GtkWidget *
hr_open_button_new (void)
{
  g_autoptr (GMenuModel) recent = create_recent_menu ();

  return g_object_new (ADW_TYPE_SPLIT_BUTTON, "label", _ ("_Open"), "use-underline", TRUE,
                       "action-name", "win.open", "menu-model", recent, "dropdown-tooltip",
                       _ ("Recent Files"), NULL);
}

GtkWidget *
hr_main_menu_button_new (void)
{
  static const HrMenuItem items[] = {
    { N_ ("_Save Plan"), "win.save" },
    { N_ ("Save Plan _As…"), "win.save-as" },
    { N_ ("Re_load"), "win.reload" },
    { "" },
    { N_ ("_Undo"), "doc.undo" },
    { N_ ("_Redo"), "doc.redo" },
    { "" },
    { N_ ("Jump to the _Peak"), "doc.show-peak" },
    { N_ ("Re_build the Selected Tensor"), "doc.rebuild" },
    { N_ ("_Compute Only the Selected Tensor"), "doc.only-output" },
    { N_ ("Gather Statistics in T_wo Passes"), "doc.gather" },
    { N_ ("Stream Weights from the _File"), "doc.stream" },
    { "" },
    { N_ ("Show _Training"), "doc.show-training" },
    { N_ ("Show the _Mesh"), "doc.show-mesh" },
    { N_ ("Show Count_ing Switches"), "doc.show-counting" },
    { "" },
    { N_ ("S_ystem Style"), "win.style(0)" },
    { N_ ("Li_ght Style"), "win.style(1)" },
    { N_ ("_Dark Style"), "win.style(4)" },
    { N_ ("Prese_ntation Mode"), "win.present" },
    { "" },
    { N_ ("_Help"), "win.help" },
    { N_ ("_Keyboard Shortcuts"), "win.shortcuts" },
    { N_ ("Ab_out Headroom"), "win.about" },
    { NULL },
  };
  g_autoptr (GMenuModel) menu = hr_menu_new (items);
  GtkWidget *main_menu = g_object_new (GTK_TYPE_MENU_BUTTON, "icon-name", "open-menu-symbolic",
                                       "menu-model", menu, "primary", TRUE, NULL);

  G_STATIC_ASSERT (ADW_COLOR_SCHEME_FORCE_LIGHT == 1 && ADW_COLOR_SCHEME_FORCE_DARK == 4);
  hr_describe (main_menu, _ ("Main Menu"));
  return main_menu;
}
