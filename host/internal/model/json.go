package model

import "github.com/belay-mcp/belay/sdk/rawjson"

// object starts a JSON object with one member whose value is text.
func object(key, text string) *rawjson.Object {
	return new(rawjson.Object).Add(key, rawjson.String(text))
}

// optional returns text as a string, and the absent value for no text.
func optional(text string) rawjson.Value {
	if text == "" {
		return ""
	}
	return rawjson.String(text)
}

// wrap returns an object of one member, or the absent value if that is absent.
func wrap(key string, value rawjson.Value) rawjson.Value {
	if !value.Exists() {
		return ""
	}
	return new(rawjson.Object).Add(key, value).Value()
}

// message returns the form of a message that Anthropic and OpenAI share.
func message(role string, content rawjson.Value) rawjson.Value {
	return object("role", role).Add("content", content).Value()
}

func textBlock(kind, text string) rawjson.Value {
	return object("type", kind).Add("text", rawjson.String(text)).Value()
}
