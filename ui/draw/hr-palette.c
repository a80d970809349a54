#include "ui/draw/hr-palette.h"

#include <math.h>

#define RGB(hex)                                                                                   \
  {                                                                                                \
    ((hex) >> 16) / 255.0, ((hex) >> 8 & 255) / 255.0, ((hex) &255) / 255.0                        \
  }

static const HrColor light_purposes[HR_N_PURPOSES] = {
  [HR_PURPOSE_OTHER] = RGB (0xb4b3ba),  [HR_PURPOSE_WEIGHTS] = RGB (0x8f8270),
  [HR_PURPOSE_CACHE] = RGB (0xd9679b),  [HR_PURPOSE_SAVED] = RGB (0xa5673f),
  [HR_PURPOSE_SKIP] = RGB (0x1b98a8),   [HR_PURPOSE_MASK] = RGB (0x913f9f),
  [HR_PURPOSE_HIDDEN] = RGB (0x9db8d9), [HR_PURPOSE_FEATURE_MAP] = RGB (0x62a85a),
  [HR_PURPOSE_LOGITS] = RGB (0xc9a400), [HR_PURPOSE_SCORES] = RGB (0xe66100),
};

static const HrColor dark_purposes[HR_N_PURPOSES] = {
  [HR_PURPOSE_OTHER] = RGB (0x77767d),  [HR_PURPOSE_WEIGHTS] = RGB (0xb3a590),
  [HR_PURPOSE_CACHE] = RGB (0xe88ab5),  [HR_PURPOSE_SAVED] = RGB (0xbd8560),
  [HR_PURPOSE_SKIP] = RGB (0x2fb3c2),   [HR_PURPOSE_MASK] = RGB (0xb562c4),
  [HR_PURPOSE_HIDDEN] = RGB (0x6684ab), [HR_PURPOSE_FEATURE_MAP] = RGB (0x5fae58),
  [HR_PURPOSE_LOGITS] = RGB (0xd4b21f), [HR_PURPOSE_SCORES] = RGB (0xf0782a),
};

static const HrPalette light = {
  .purposes = light_purposes,
  .background = RGB (0xffffff),
  .card = RGB (0xffffff),
  .text = RGB (0x241f31),
  .dim_text = RGB (0x68666e),
  .grid = RGB (0xe6e6e8),
  .border = RGB (0xc0bfc4),
  .edge = RGB (0x8f8e94),
  .selection = RGB (0x3584e4),
  .baseline = RGB (0x8f8e94),
  .planned = RGB (0x1c71d8),
  .measured = RGB (0xe69f00),
  .comparison = RGB (0x3d3846),
  .weights = RGB (0xb5a58c),
  .trace = RGB (0x009e73),
  .danger = RGB (0xb3261e),
  .categories = { RGB (0x56b4e9), RGB (0xe69f00), RGB (0x009e73), RGB (0xcc79a7), RGB (0x0072b2),
                  RGB (0xf0e442), RGB (0xd55e00) },
};

static const HrPalette dark_palette = {
  .purposes = dark_purposes,
  .dark = TRUE,
  .background = RGB (0x1e1e1e),
  .card = RGB (0x303032),
  .text = RGB (0xf6f5f4),
  .dim_text = RGB (0xadacb1),
  .grid = RGB (0x38383b),
  .border = RGB (0x5e5c64),
  .edge = RGB (0x8f8e94),
  .selection = RGB (0x78aeed),
  .baseline = RGB (0x9a9996),
  .planned = RGB (0x62a0ea),
  .measured = RGB (0xf8d04a),
  .comparison = RGB (0xf6f5f4),
  .weights = RGB (0x8a7b63),
  .trace = RGB (0x3ddbb0),
  .danger = RGB (0xff6f59),
  .categories = { RGB (0x56b4e9), RGB (0xe69f00), RGB (0x009e73), RGB (0xcc79a7), RGB (0x2b7fc0),
                  RGB (0xe0d64a), RGB (0xd55e00) },
};

static const HrPalette strong_light = {
  .purposes = light_purposes,
  .background = RGB (0xffffff),
  .card = RGB (0xffffff),
  .text = RGB (0x000000),
  .dim_text = RGB (0x1c1c1c),
  .grid = RGB (0xb4b4b4),
  .border = RGB (0x303030),
  .edge = RGB (0x303030),
  .selection = RGB (0x0047b3),
  .baseline = RGB (0x303030),
  .planned = RGB (0x0047b3),
  .measured = RGB (0xa85f00),
  .comparison = RGB (0x5b1a8c),
  .weights = RGB (0x7a6542),
  .trace = RGB (0x006b4e),
  .danger = RGB (0x9c0f08),
  .categories = { RGB (0x2a8fd0), RGB (0xd18700), RGB (0x007a59), RGB (0xb04c86), RGB (0x004c80),
                  RGB (0xc9b900), RGB (0xb04400) },
};

static const HrPalette strong_dark = {
  .purposes = dark_purposes,
  .dark = TRUE,
  .background = RGB (0x000000),
  .card = RGB (0x141414),
  .text = RGB (0xffffff),
  .dim_text = RGB (0xececec),
  .grid = RGB (0x585858),
  .border = RGB (0xd8d8d8),
  .edge = RGB (0xd8d8d8),
  .selection = RGB (0x8fc4ff),
  .baseline = RGB (0xe0e0e0),
  .planned = RGB (0x7db9ff),
  .measured = RGB (0xffe14d),
  .comparison = RGB (0xe3b8ff),
  .weights = RGB (0xc4b08c),
  .trace = RGB (0x4dffcc),
  .danger = RGB (0xff8f7d),
  .categories = { RGB (0x7fcdf7), RGB (0xffb81f), RGB (0x1fcf9f), RGB (0xee9bc9), RGB (0x4a9eea),
                  RGB (0xf7ee5a), RGB (0xff7f24) },
};

const HrPalette *
hr_palette_get_strong (gboolean dark)
{
  return dark ? &strong_dark : &strong_light;
}

const HrPalette *
hr_palette_get (gboolean dark)
{
  return dark ? &dark_palette : &light;
}

HrColor
hr_palette_get_heat (const HrPalette *self, double fraction)
{
  static const HrColor stops[2][3] = {
    { RGB (0xe4e3e8), RGB (0xfdb863), RGB (0xb3261e) },
    { RGB (0x45444c), RGB (0xa8502a), RGB (0xffb454) },
  };
  const HrColor *ramp = stops[self->dark ? 1 : 0];
  double at = 2 * CLAMP (fraction, 0, 1);

  return at < 1 ? hr_color_mix (ramp[0], ramp[1], at) : hr_color_mix (ramp[1], ramp[2], at - 1);
}

HrColor
hr_color_mix (HrColor a, HrColor b, double amount)
{
  return (HrColor){ a.red + (b.red - a.red) * amount, a.green + (b.green - a.green) * amount,
                    a.blue + (b.blue - a.blue) * amount };
}

HrColor
hr_color_get_ink (HrColor background)
{
  double luminance = 0.2126 * pow (background.red, 2.2) + 0.7152 * pow (background.green, 2.2) +
                     0.0722 * pow (background.blue, 2.2);

  return luminance > 0.21 ? light.text : light.background;
}
