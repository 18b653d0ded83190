package model

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	imaging "image"
	_ "image/gif" // These are the formats that providers take.
	_ "image/jpeg"
	_ "image/png"
	"slices"

	_ "golang.org/x/image/webp"
)

// What every provider takes. One image too many or too large would fail every later
// turn too, since each sends the whole conversation.
const (
	// maxImage is the length of one image's base64, and maxImages that of a request's.
	maxImage  = 5 << 20
	maxImages = 16 << 20
	// A request has up to fewImages with sides of up to maxSide pixels, or up to
	// manyImages with sides of up to smallSide.
	fewImages, maxSide    = 20, 8000
	manyImages, smallSide = 100, 2000
)

type image struct {
	mediaType string
	// data is base64.
	data string
	size imageSize
}

// An imageSize is the length of the base64, and the longer side in pixels.
type imageSize struct{ bytes, side int }

func (i image) url() string {
	return "data:" + i.mediaType + ";base64," + i.data
}

// attach keeps data if it is an image. The bytes decide, not the declared type.
func (r *result) attach(declared, data string) string {
	if len(data) > maxImage {
		return fmt.Sprintf("[%s left out: over %d MiB as base64]", cmp.Or(declared, "data"), maxImage>>20)
	}
	decoded, err := base64.StdEncoding.DecodeString(data)
	header, format, unreadable := imaging.DecodeConfig(bytes.NewReader(decoded))
	if err != nil || unreadable != nil {
		return fmt.Sprintf("[%s left out: not a PNG, JPEG, GIF or WebP image]", cmp.Or(declared, "data"))
	}
	size := imageSize{len(data), max(header.Width, header.Height)}
	if size.side > maxSide {
		return fmt.Sprintf("[image left out: it has %d by %d pixels, and no side may be over %d]", header.Width, header.Height, maxSide)
	}
	r.images = append(r.images, image{"image/" + format, base64.StdEncoding.EncodeToString(decoded), size})
	return fmt.Sprintf("[image %d]", len(r.images))
}

// drop leaves out up to n of the result's first images, and returns how many.
func (r *result) drop(n int) int {
	if n = min(n, len(r.images)); n > 0 {
		r.images, r.dropped = r.images[n:], n
		r.text += fmt.Sprintf("\n[Images up to number %d are left out: the conversation has room only for later ones.]", n)
	}
	return n
}

// surplus returns how many of a conversation's first images a request has no room for.
func surplus(steps []step) int {
	var sizes []imageSize
	for _, s := range steps {
		sizes = append(sizes, s.images...)
	}
	total, most := 0, manyImages
	for i, size := range slices.Backward(sizes) {
		if total += size.bytes; size.side > smallSide {
			most = fewImages
		}
		if total > maxImages || len(sizes)-i > most {
			return i + 1
		}
	}
	return 0
}
