package model

import (
	"bytes"
	"encoding/base64"
	"fmt"
	imaging "image"
	"image/png"
	"slices"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// picture returns the block of a PNG that is one pixel wide, with padding after it.
func picture(t *testing.T, height, padding int) rawjson.Value {
	t.Helper()
	var file bytes.Buffer
	if err := png.Encode(&file, imaging.NewGray(imaging.Rect(0, 0, 1, height))); err != nil {
		t.Fatal(err)
	}
	file.Write(make([]byte, padding))
	return object("type", "image").Add("data", rawjson.String(base64.StdEncoding.EncodeToString(file.Bytes()))).Value()
}

func TestAnImageThatIsTooTallIsLeftOut(t *testing.T) {
	m := fakeAnthropic.start(t)
	must(m.model(t).Next(t.Context(), answered(wrap("content", rawjson.Array(picture(t, maxSide+1, 0), picture(t, maxSide, 0))))))(t)
	expect.Holds(t, m.last().body, "it has 1 by 8001 pixels")
	expect.Equal(t, strings.Count(string(m.last().body), "image/png"), 1)
}

func TestOnlyTheLatestImagesThatFitAreSent(t *testing.T) {
	check := func(t *testing.T, f fake, block rawjson.Value, each, want int) {
		t.Helper()
		m, request := f.start(t), ask()
		model := m.model(t)
		for turn := range 3 {
			id := fmt.Sprint("c", turn)
			request.Turns = append(request.Turns, Turn{Role: RoleAssistant, Calls: []Call{{ID: id, Tool: "a", Arguments: "{}"}}},
				ResultTurn(id, wrap("content", rawjson.Array(slices.Repeat([]rawjson.Value{block}, each)...))))
			must(model.Next(t.Context(), request))(t)
			expect.Equal(t, strings.Count(string(m.last().body), "image/png"), min(want, (turn+1)*each))
		}
		first, _, _ := strings.Cut(string(m.last().body), "image/png")
		expect.Holds(t, rawjson.Value(first), fmt.Sprintf("Images up to number %d are left out", 3*each-want))
	}
	eachAPI(t, func(t *testing.T, f fake) {
		check(t, f, picture(t, smallSide, 0), 40, manyImages)
		check(t, f, picture(t, smallSide+1, 0), 9, fewImages)
	})
	check(t, fakeGemini, picture(t, 1, 2<<20), 2, 5)
}
