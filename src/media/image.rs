//! Makes any picture a small, upright PNG or JPEG, which every model server takes.

use std::io::Cursor;

use image::{
    DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, ImageResult, Limits,
    RgbImage,
    codecs::jpeg::JpegEncoder,
    error::{LimitError, LimitErrorKind},
    metadata::Orientation,
};
use tokio::sync::Semaphore;

/// Models see no more in a larger picture.
const LONGEST_SIDE: u32 = 1568;
pub const LARGEST_IMAGE: usize = 400 << 10;
/// While it is decoded. A phone's 50 megapixels fit, or 24 as a progressive JPEG.
const MOST_DECODED_BYTES: u64 = 208 << 20;
const SMALL_DECODED_BYTES: u64 = 12 << 20;

/// One picture of each class is decoded at a time, so a small one never waits behind large ones.
static LARGE: Semaphore = Semaphore::const_new(1);
static SMALL: Semaphore = Semaphore::const_new(1);

/// Works on a thread of its own.
pub async fn prepare(file: Vec<u8>) -> anyhow::Result<ImageResult<Vec<u8>>> {
    let is_small = decoder(&file).is_ok_and(|image| image.total_bytes() <= SMALL_DECODED_BYTES);
    let _turn = if is_small { &SMALL } else { &LARGE }.acquire().await?;
    Ok(tokio::task::spawn_blocking(move || shrink(&file)).await?)
}

fn decoder(file: &[u8]) -> ImageResult<impl ImageDecoder> {
    let mut reader = ImageReader::new(Cursor::new(file)).with_guessed_format()?;
    let mut limits = Limits::default();
    limits.max_alloc = Some(MOST_DECODED_BYTES);
    reader.limits(limits);
    let decoder = reader.into_decoder()?;
    // A progressive JPEG, marked by this start of frame, also keeps two bytes for every sample.
    let is_progressive =
        file.starts_with(b"\xff\xd8") && file.windows(4).any(|bytes| bytes == b"\xff\xc2\0\x11");
    if decoder.total_bytes() * if is_progressive { 3 } else { 1 } > MOST_DECODED_BYTES {
        return Err(ImageError::Limits(LimitError::from_kind(LimitErrorKind::DimensionError)));
    }
    Ok(decoder)
}

fn shrink(file: &[u8]) -> ImageResult<Vec<u8>> {
    let mut decoder = decoder(file)?;
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut image = DynamicImage::from_decoder(decoder)?;
    let longest = image.width().max(image.height());
    let is_common = matches!(image::guess_format(file)?, ImageFormat::Png | ImageFormat::Jpeg);
    if is_common
        && longest <= LONGEST_SIDE
        && file.len() <= LARGEST_IMAGE
        && orientation == Orientation::NoTransforms
    {
        return Ok(file.into());
    }
    let mut side = longest.min(LONGEST_SIDE);
    if side < longest {
        image = image.thumbnail(side, side);
    }
    image.apply_orientation(orientation);
    loop {
        let mut jpeg = Vec::new();
        JpegEncoder::new_with_quality(&mut jpeg, 80).encode_image(&on_white(&image))?;
        if jpeg.len() <= LARGEST_IMAGE {
            return Ok(jpeg);
        }
        side = side * 3 / 4;
        image = image.thumbnail(side, side);
    }
}

/// JPEG has no transparency, and black writing on a clear ground would vanish without this.
fn on_white(image: &DynamicImage) -> RgbImage {
    if !image.color().has_alpha() {
        return image.to_rgb8();
    }
    let mut ground = image::RgbaImage::from_pixel(image.width(), image.height(), [255; 4].into());
    image::imageops::overlay(&mut ground, image, 0, 0);
    DynamicImage::from(ground).into_rgb8()
}

#[cfg(test)]
mod tests {
    use image::{GenericImageView, ImageEncoder, RgbaImage};

    use super::*;

    fn saved(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
        let mut file = Cursor::new(Vec::new());
        image.into().write_to(&mut file, format).unwrap();
        file.into_inner()
    }

    fn shrunk(file: &[u8]) -> DynamicImage {
        let small = shrink(file).unwrap();
        assert!(small.len() <= LARGEST_IMAGE);
        image::load_from_memory_with_format(&small, ImageFormat::Jpeg).unwrap()
    }

    #[test]
    fn a_small_png_is_left_as_it_is() {
        let png = saved(RgbImage::new(64, 64), ImageFormat::Png);
        assert_eq!(shrink(&png).unwrap(), png);
    }

    #[test]
    fn large_and_noisy_pictures_are_scaled_down() {
        assert_eq!(
            shrunk(&saved(RgbImage::new(3136, 20), ImageFormat::Png)).dimensions(),
            (1568, 10)
        );
        let mut random = fastrand::Rng::with_seed(1);
        let noise = RgbImage::from_fn(900, 900, |_, _| [(); 3].map(|()| random.u8(..)).into());
        assert!(shrunk(&saved(noise, ImageFormat::Bmp)).width() < 900);
    }

    #[test]
    fn other_formats_become_jpeg_on_a_white_ground() {
        for format in [ImageFormat::Gif, ImageFormat::WebP] {
            assert!(shrunk(&saved(RgbaImage::new(8, 8), format)).get_pixel(4, 4)[0] > 250);
        }
    }

    #[test]
    fn a_photo_is_turned_as_its_exif_says() {
        let quarter_turn = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
        let mut photo = Vec::new();
        let mut encoder = JpegEncoder::new(&mut photo);
        encoder.set_exif_metadata(quarter_turn.into()).unwrap();
        encoder.encode_image(&RgbImage::new(40, 20)).unwrap();
        assert_eq!(shrunk(&photo).dimensions(), (20, 40));
    }

    #[test]
    fn too_many_pixels_are_refused_from_the_header() {
        let mut bmp = saved(RgbImage::new(1, 1), ImageFormat::Bmp);
        bmp[18..26].copy_from_slice(&[20_000_u32.to_le_bytes(); 2].concat());
        assert!(matches!(shrink(&bmp), Err(ImageError::Limits(_))));
    }
}
