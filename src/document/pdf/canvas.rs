//! Records what a page draws, in order: glyphs, lines, and patches that may cover them.

use hayro_interpret::{
    BlendMode, ClipPath, Device, DrawMode, DrawProps, Image, ImageDrawProps, Paint, SoftMask,
    font::GlyphRun,
    hayro_cmap::WritingMode,
    hayro_syntax::object::{self, Dict},
    kurbo::{BezPath, Line, PathEl, PathSeg, Point, Rect, Shape, Vec2},
};

use super::letters;
use crate::document::blocks::Colour;

/// A filled shape that is thinner than this, in points, is a line.
const THICKEST_RULE: f64 = 3.0;

/// Where it is, in points from the page's top left.
#[derive(Clone)]
pub struct Glyph {
    pub text: String,
    /// The left end of its baseline.
    pub origin: Point,
    /// Which way its line runs, in degrees clockwise.
    pub direction: i32,
    pub width: f64,
    pub size: f64,
    pub ink: Ink,
    /// Its place among all that the page draws.
    pub order: usize,
    pub is_struck: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ink {
    Colour(Colour),
    Pattern,
    /// As a scan's text layer is drawn.
    Invisible,
    /// Outside the page or its clip.
    Clipped,
}

pub struct Rule {
    pub line: Line,
    pub ink: Ink,
    pub order: usize,
}

pub struct Patch {
    pub bounds: Rect,
    /// Nothing for a picture.
    pub outline: Option<BezPath>,
    pub ink: Ink,
    pub is_opaque: bool,
    pub order: usize,
}

#[derive(Default)]
pub struct Canvas {
    pub glyphs: Vec<Glyph>,
    pub rules: Vec<Rule>,
    pub patches: Vec<Patch>,
    /// Text that was turned into outlines is many of these.
    pub curves: usize,
    clips: Vec<Clip>,
    /// That of each open group, with those around it. One that blends counts as half.
    opacities: Vec<f32>,
    /// For each open span, its `/ActualText` and where its glyphs begin.
    spans: Vec<Option<(String, usize)>>,
    drawn: usize,
}

#[derive(Clone, Copy)]
struct Clip {
    bounds: Rect,
    is_rectangle: bool,
}

impl Glyph {
    pub fn along(&self) -> Vec2 {
        Vec2::from_angle(f64::from(self.direction).to_radians())
    }

    pub fn centre(&self) -> Point {
        self.origin + self.along() * self.width / 2.0 - self.along().turn_90() * self.size * 0.3
    }
}

impl Canvas {
    pub fn new(page: Rect) -> Self {
        Self { clips: vec![Clip { bounds: page, is_rectangle: true }], ..Self::default() }
    }

    fn clip(&self) -> Clip {
        self.clips.last().copied().unwrap_or(Clip { bounds: Rect::ZERO, is_rectangle: true })
    }

    fn next_order(&mut self) -> usize {
        self.drawn += 1;
        self.drawn
    }

    fn opacity(&self, mask: &Option<SoftMask>, blend: BlendMode) -> f32 {
        let own = if mask.is_none() && blend == BlendMode::Normal { 1.0 } else { 0.5 };
        self.opacities.last().unwrap_or(&1.0) * own
    }

    /// With its opacity.
    fn ink(&self, props: &DrawProps) -> (Ink, f32) {
        let opacity = self.opacity(&props.soft_mask, props.blend_mode);
        let Paint::Color(colour) = &props.paint else { return (Ink::Pattern, opacity / 2.0) };
        let [red, green, blue, alpha] = colour.to_rgba().to_rgba8();
        match opacity * f32::from(alpha) / 255.0 {
            ..0.03 => (Ink::Invisible, 0.0),
            opacity => (Ink::Colour([red, green, blue]), opacity),
        }
    }

    fn add_rule(&mut self, line: Line, ink: Ink) {
        let (clip, order) = (self.clip().bounds.inflate(1.0, 1.0), self.next_order());
        let within = |point: Point| {
            Point::new(point.x.max(clip.x0).min(clip.x1), point.y.max(clip.y0).min(clip.y1))
        };
        if clip.overlaps(line.bounding_box()) {
            self.rules.push(Rule { line: Line::new(within(line.p0), within(line.p1)), ink, order });
        }
    }

    fn add_patch(&mut self, bounds: Rect, outline: Option<BezPath>, ink: Ink, opacity: f32) {
        let (clip, order) = (self.clip(), self.next_order());
        let is_opaque = opacity > 0.97 && clip.is_rectangle;
        self.patches.push(Patch {
            bounds: bounds.intersect(clip.bounds),
            outline,
            ink,
            is_opaque,
            order,
        });
    }

    fn fill(&mut self, path: BezPath, ink: Ink, opacity: f32) {
        let parts = path.elements().chunk_by(|_, next| !matches!(next, PathEl::MoveTo(_)));
        let (mut areas, mut wide) = (Vec::new(), 0);
        for bounds in parts.map(|part| part.bounding_box()) {
            let (centre, half) = (bounds.center(), bounds.size().to_vec2() / 2.0);
            let half =
                if half.x > half.y { Vec2::new(half.x, 0.0) } else { Vec2::new(0.0, half.y) };
            match bounds.size().min_side() < THICKEST_RULE {
                true => self.add_rule(Line::new(centre - half, centre + half), ink),
                false => wide += 1,
            }
            areas.push(bounds);
        }
        // Of several shapes, one may be a hole in another, as in a frame.
        let is_frame = areas
            .windows(2)
            .any(|two| two[0].contains_rect(two[1]) || two[1].contains_rect(two[0]));
        if wide > 0 && !is_frame {
            self.add_patch(path.bounding_box(), Some(path), ink, opacity);
        }
    }
}

impl<'a> Device<'a> for Canvas {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        let ink = match mode {
            DrawMode::Invisible => Ink::Invisible,
            DrawMode::Fill(_) => self.ink(&props).0,
            // Its outline may have another colour.
            _ => Ink::Pattern,
        };
        for drawn in run.glyphs() {
            // A glyph's own space has 1,000 units to the em.
            let [a, b, c, d, x, y] = (props.transform * drawn.transform()).as_coeffs();
            let (across, up) = (Vec2::new(a, b), Vec2::new(c, d));
            let size = 1000.0 * (across.cross(up) / across.length()).abs();
            let (angle, width) = match run.writing_mode() {
                WritingMode::Horizontal => {
                    (across.angle(), across.length() * letters::advance(drawn))
                }
                WritingMode::Vertical => ((-up).angle(), size),
            };
            let mut glyph = Glyph {
                text: letters::text(drawn),
                origin: Point::new(x, y),
                direction: snapped(angle.to_degrees()),
                width,
                size: if size > 0.0 { letters::size(drawn, size, width) } else { 0.0 },
                ink,
                order: self.next_order(),
                is_struck: false,
            };
            if !self.clip().bounds.inflate(0.5, 0.5).contains(glyph.centre()) {
                glyph.ink = Ink::Clipped;
            }
            self.glyphs.push(glyph);
        }
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        let (path, (ink, opacity)) = (props.transform * path, self.ink(&props));
        self.curves +=
            path.segments().filter(|segment| !matches!(segment, PathSeg::Line(_))).count();
        if ink == Ink::Invisible {
            return;
        }
        if matches!(mode, DrawMode::Stroke(_) | DrawMode::FillAndStroke(..)) {
            let lines = path.segments().filter_map(|segment| match segment {
                PathSeg::Line(line) => Some(line),
                _ => None,
            });
            lines.for_each(|line| self.add_rule(line, ink));
        }
        if matches!(mode, DrawMode::Fill(_) | DrawMode::FillAndStroke(..)) {
            self.fill(path, ink, opacity);
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        let pixels = Rect::new(0.0, 0.0, image.width().into(), image.height().into());
        let has_holes = match &image {
            Image::Stencil(_) => true,
            Image::Raster(raster) => ["SMask", "Mask", "SMaskInData"]
                .iter()
                .any(|key| raster.stream().dict().contains_key(key.as_bytes())),
        };
        let opacity =
            if has_holes { 0.5 } else { self.opacity(&props.soft_mask, props.blend_mode) };
        self.add_patch(props.transform.transform_rect_bbox(pixels), None, Ink::Pattern, opacity);
    }

    fn push_clip_path(&mut self, clip: &ClipPath) {
        let (outer, bounds) = (self.clip(), clip.path.bounding_box());
        let is_rectangle = outer.is_rectangle
            && (clip.path.area().abs() - bounds.area()).abs() <= bounds.area() * 0.05;
        self.clips.push(Clip { bounds: bounds.intersect(outer.bounds), is_rectangle });
    }

    fn pop_clip(&mut self) {
        self.clips.truncate(self.clips.len().max(2) - 1);
    }

    fn push_transparency_group(
        &mut self,
        opacity: f32,
        mask: Option<SoftMask<'a>>,
        blend: BlendMode,
        _: bool,
        _: bool,
    ) {
        self.opacities.push(self.opacity(&mask, blend) * opacity);
    }

    fn pop_transparency_group(&mut self) {
        self.opacities.pop();
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        let actual = properties
            .and_then(|properties| properties.get::<object::String>(b"ActualText".as_slice()));
        let text =
            actual.map(|text| encoding_rs::WINDOWS_1252.decode(text.as_bytes()).0.into_owned());
        self.spans.push(text.map(|text| (text, self.glyphs.len())));
    }

    /// `/ActualText` says what a span's glyphs spell, and so they become one.
    fn end_marked_content(&mut self) {
        let Some((text, start)) = self.spans.pop().flatten() else { return };
        let glyphs = self.glyphs.split_off(start.min(self.glyphs.len()));
        let Some(first) = glyphs.iter().find(|glyph| glyph.width > 0.0).or(glyphs.first()) else {
            return;
        };
        let beside = glyphs.iter().filter(|glyph| {
            first.along().cross(glyph.origin - first.origin).abs() < first.size * 0.7
        });
        let (from, to) = beside.filter(|glyph| glyph.width > 0.0).fold(
            (0.0_f64, 0.0_f64),
            |(from, to), glyph| {
                let at = first.along().dot(glyph.origin - first.origin);
                (from.min(at), to.max(at + glyph.width))
            },
        );
        let origin = first.origin + first.along() * from;
        self.glyphs.push(Glyph {
            text: letters::tidy(&text),
            origin,
            width: to - from,
            ..first.clone()
        });
    }
}

/// A scan's lines are a little askew, and count as straight.
fn snapped(degrees: f64) -> i32 {
    let straight = (degrees / 90.0).round() * 90.0;
    (if (degrees - straight).abs() < 4.0 { straight } else { degrees.round() } as i32)
        .rem_euclid(360)
}
