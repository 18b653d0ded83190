package pin

import (
	"context"
	"slices"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func (p *plugin) call(_ context.Context, call *sdk.Call) error {
	pins := p.pins[toolID{call.Server, call.Tool}]
	// All removals come first, so that none takes anything out of a pinned value.
	for _, pin := range pins {
		for _, other := range pin.noted(call)[1:] {
			call.DeleteArg(other...)
		}
	}
	for _, pin := range pins {
		if err := pin.set(call, pin.noted(call)[0]); err != nil {
			return err
		}
	}
	return nil
}

// noted returns the spellings that [hide] chose for the tool that is called.
func (p *pin) noted(call *sdk.Call) [][]string {
	if len(p.spellings) == 1 {
		return p.spellings
	}
	var paths [][]string
	for index := range call.Note().Get(p.name).Elements() {
		paths = append(paths, p.spellings[index.Int()])
	}
	return paths
}

func (p *pin) set(call *sdk.Call, path []string) error {
	if p.wraps() {
		return p.wrap(call, path)
	}
	value := p.fixed
	if !value.Exists() {
		var err error
		if value, err = p.resolve(call, p.value); err != nil {
			return err
		}
	}
	call.SetArg(value, path...)
	return nil
}

func (p *pin) wrap(call *sdk.Call, path []string) error {
	var ends [2]string
	for i, end := range []sdk.Value{p.prefix, p.suffix} {
		value, err := p.resolve(call, end)
		if err != nil {
			return err
		}
		text, ok := asText(value)
		if end.IsSet() && !ok {
			return p.deny("its prefix or suffix is not a string")
		}
		ends[i] = text
	}
	written := call.Args()
	for _, key := range path {
		if !written.IsObject() {
			return sdk.Deny("Argument %q must be a member of an object.", p.name)
		}
		if written = written.Get(key); !written.Exists() || written == rawjson.Null {
			return nil
		}
	}
	text, ok := asText(written)
	if !ok {
		return sdk.Deny("Argument %q must be a string.", p.name)
	}
	call.SetArg(rawjson.String(ends[0]+text+ends[1]), path...)
	return nil
}

// asText returns the content of a string, or the digits of a number.
func asText(v rawjson.Value) (string, bool) {
	if v.IsNumber() {
		return string(v), true
	}
	return v.Text(), v.IsString()
}

// resolve returns a setting for this caller, or a denial if a part that depends
// on the caller fails or is null. The host's errors quote no value.
func (p *pin) resolve(call *sdk.Call, setting sdk.Value) (rawjson.Value, error) {
	value, err := call.Resolve(setting)
	if err != nil {
		return "", p.deny(err.Error())
	}
	if lateNull(call, setting) {
		return "", p.deny("it depends on the caller and is null")
	}
	return value, nil
}

func lateNull(call *sdk.Call, setting sdk.Value) bool {
	if setting.IsLate() {
		value, err := call.Resolve(setting)
		return err != nil || value == rawjson.Null
	}
	parts := setting.Elements()
	for _, field := range setting.Fields() {
		parts = append(parts, field)
	}
	return slices.ContainsFunc(parts, func(part sdk.Value) bool { return lateNull(call, part) })
}

func (p *pin) deny(cause string) error {
	return sdk.Deny("The pin for %q cannot be set: %s. No change to the arguments will help.", p.name, cause)
}
