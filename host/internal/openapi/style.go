package openapi

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// styleField is for a form field with no style: a list is repeated, and an
// object is JSON.
const styleField = ""

// These bound a deepObject, each of whose keys repeats those above it.
const (
	maxNesting = 8
	maxKey     = 1024
)

func knownStyle(in, style string) bool {
	switch style {
	case "simple":
		return in == inPath || in == inHeader
	case "label", "matrix":
		return in == inPath
	case "form", "spaceDelimited", "pipeDelimited", "deepObject":
		return in == inQuery
	}
	return false
}

// scalar returns the text of a string, number or boolean.
func scalar(v rawjson.Value) (string, bool) {
	if v.IsString() {
		return v.Text(), true
	}
	return string(v), !v.IsObject() && !v.IsArray() && v != rawjson.Null
}

func textOrJSON(v rawjson.Value) string {
	text, _ := scalar(v.Compact())
	return text
}

// escape leaves only the characters that mean nothing in a URL.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// items flattens a value: a scalar, the elements of an array, or the keys and
// values of an object in turn.
func (p *parameter) items(value rawjson.Value) ([]string, error) {
	if formatOf(p.mediaType) == formatJSON {
		return []string{string(value.Compact())}, nil
	}
	values := slices.Collect(value.Elements())
	for key, member := range value.Members() {
		if err := checkKey(p, key); err != nil {
			return nil, err
		}
		values = append(values, rawjson.String(key), member)
	}
	if !value.IsArray() && !value.IsObject() {
		values = append(values, value)
	}
	items := make([]string, len(values))
	for i, v := range values {
		var ok bool
		if items[i], ok = scalar(v); !ok {
			return nil, errors.New("may hold only strings, numbers and booleans")
		}
	}
	return items, nil
}

// join writes the items of a value with a delimiter between them.
func (p *parameter) join(value rawjson.Value, delimiter string) (string, error) {
	items, err := p.items(value)
	if err != nil {
		return "", err
	}
	plain := formatOf(p.mediaType) != formatJSON
	object, list := plain && value.IsObject(), plain && value.IsArray()
	var out strings.Builder
	for i, item := range items {
		// An escaped comma is the one delimiter that an element can hold. No
		// member can, lest a server that unescapes first find another member in it.
		if strings.Contains(item, delimiter[:1]) && (object || list && (delimiter != "," || p.in == inHeader)) {
			return "", fmt.Errorf("must not have %q inside an item, as it divides the items", delimiter[:1])
		}
		switch {
		case i%2 == 1 && object && p.explode:
			out.WriteString("=")
		case i > 0 && (delimiter == " " || delimiter == "|"):
			out.WriteString(escape(delimiter))
		case i > 0:
			out.WriteString(delimiter)
		}
		if p.in != inHeader {
			item = escape(item)
		}
		out.WriteString(item)
	}
	return out.String(), nil
}

// expand writes a value for a path or a header.
func (p *parameter) expand(value rawjson.Value) (string, error) {
	prefix, delimiter := "", ","
	switch p.style {
	case "label":
		prefix = "."
	case "matrix":
		if prefix = ";" + escape(p.name) + "="; p.explode && value.IsObject() {
			prefix = ";"
		}
	}
	if p.explode && prefix != "" {
		delimiter = prefix
	}
	text, err := p.join(value, delimiter)
	return prefix + text, err
}

// pairs writes a value as the key=value pairs of a query or a form.
func (p *parameter) pairs(value rawjson.Value, keys keyring) (out []string, err error) {
	add := func(key, text string) { out = append(out, escape(key)+"="+escape(text)) }
	repeat := func(key string, v rawjson.Value) {
		for element := range v.Elements() {
			add(key, textOrJSON(element))
		}
		if !v.IsArray() && v != rawjson.Null {
			add(key, textOrJSON(v))
		}
	}
	switch {
	case formatOf(p.mediaType) == formatJSON:
		add(p.name, string(value.Compact()))
	case p.style == "deepObject":
		err = p.deep(p.name, value, 0, add)
	case p.spreads() && value.IsObject():
		for key, member := range value.Members() {
			if err := keys.claim(p, key); err != nil {
				return nil, err
			}
			repeat(key, member)
		}
	case p.explode:
		repeat(p.name, value)
	default:
		delimiter := map[string]string{"form": ",", "spaceDelimited": " ", "pipeDelimited": "|"}[p.style]
		var text string
		text, err = p.join(value, delimiter)
		out = append(out, escape(p.name)+"="+text)
	}
	return out, err
}

// spreads reports whether the members of an object become keys in their own right.
func (p *parameter) spreads() bool {
	return p.explode && p.style != styleField && p.style != "deepObject" && p.mediaType == ""
}

func (p *parameter) deep(key string, value rawjson.Value, depth int, add func(key, text string)) error {
	if depth > maxNesting || len(key) > maxKey {
		return fmt.Errorf("nests deeper than %d levels, or has a key longer than %d bytes", maxNesting, maxKey)
	}
	if text, ok := scalar(value); ok {
		add(key, text)
	}
	for i, element := range slices.Collect(value.Elements()) {
		if err := p.deep(key+"["+strconv.Itoa(i)+"]", element, depth+1, add); err != nil {
			return err
		}
	}
	seen := map[string]bool{}
	for name, member := range value.Members() {
		if strings.ContainsAny(name, "[]") || fold(name) == "" || seen[fold(name)] {
			return errors.New("has a key that is empty, holds a bracket, or is much like another")
		}
		seen[fold(name)] = true
		if err := p.deep(key+"["+name+"]", member, depth+1, add); err != nil {
			return err
		}
	}
	return nil
}
