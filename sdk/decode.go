package sdk

import (
	"errors"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// decoder fills a struct that [describe] accepts.
type decoder struct {
	configuration *protocol.Configuration
	env           Env
	mistakes      []error
	// unknown holds the places whose unknown values left a field zero.
	unknown []Place
}

func (d *decoder) config(into reflect.Value) error {
	d.block(into, Value{d.configuration.Settings}, Place{})
	return errors.Join(d.mistakes...)
}

func (d *decoder) wrong(at Place, format string, args ...any) {
	d.mistakes = append(d.mistakes, at.Errorf(format, args...))
}

func (d *decoder) block(into reflect.Value, from Value, at Place) {
	setEmbedded(into, envType, reflect.ValueOf(d.env))
	for _, f := range taggedFields(into.Type()) {
		target, value := into.FieldByIndex(f.Index), from.Field(f.name)
		switch {
		case f.is("servers"):
			d.servers(target)
		case f.is("block") && f.Type.Kind() != reflect.Slice:
			if blocks := value.Elements(); len(blocks) > 1 {
				d.wrong(at.At(f.name, "1"), "Only one %s block is allowed", f.name)
			} else if len(blocks) == 1 {
				d.value(target, blocks[0], at.At(f.name, "0"))
			} else if f.required() {
				d.wrong(at, "A %s block is required", f.name)
			}
		case value.IsNull() && !f.required() && f.Type != valueType && f.Type != jsonType:
		case value.IsSet():
			d.value(target, value, at.At(f.name))
		}
	}
}

// setEmbedded sets the struct itself, or else its field, that has the type t.
func setEmbedded(into reflect.Value, t reflect.Type, value reflect.Value) {
	if into.Type() == t {
		into.Set(value)
	}
	for _, f := range reflect.VisibleFields(into.Type()) {
		if f.Type == t && f.IsExported() {
			into.FieldByIndex(f.Index).Set(value)
		}
	}
}

func (d *decoder) servers(into reflect.Value) {
	into.Set(reflect.MakeSlice(into.Type(), len(d.configuration.Servers), len(d.configuration.Servers)))
	for i, wire := range d.configuration.Servers {
		server := Server{Name: wire.Name, Kind: wire.Kind}
		if allow := (Value{wire.Allow}); allow.IsSet() && !allow.IsNull() {
			server.Allow, server.allowUnknown = []string{}, !allow.JSON().Exists()
			d.value(reflect.ValueOf(&server.Allow).Elem(), allow, server.At("allow"))
		}
		setEmbedded(into.Index(i), serverType, reflect.ValueOf(server))
		d.block(into.Index(i), Value{wire.Claimed}, server.At())
	}
}

func (d *decoder) value(into reflect.Value, from Value, at Place) {
	t := into.Type()
	switch {
	case t == valueType:
		into.Set(reflect.ValueOf(from))
	case from.IsUnknown(), t == jsonType && !from.JSON().Exists():
		d.unknown = append(d.unknown, at)
	case t.Kind() == reflect.Pointer:
		into.Set(reflect.New(t.Elem()))
		d.value(into.Elem(), from, at)
	case t.Kind() == reflect.Struct:
		d.block(into, from, at)
	case t.Kind() == reflect.Slice && from.IsList():
		elements := from.Elements()
		into.Set(reflect.MakeSlice(t, len(elements), len(elements)))
		for i, element := range elements {
			d.value(into.Index(i), element, at.At(strconv.Itoa(i)))
		}
	case t.Kind() == reflect.Map && from.IsObject():
		into.Set(reflect.MakeMap(t))
		for name, field := range from.Fields() {
			element := reflect.New(t.Elem()).Elem()
			d.value(element, field, at.At(name))
			into.SetMapIndex(reflect.ValueOf(name).Convert(t.Key()), element)
		}
	default:
		if want, ok := setScalar(into, from.JSON()); !ok {
			d.wrong(at, "The value must be %s", want)
		}
	}
}

// setScalar reports whether text fits, and what would.
func setScalar(into reflect.Value, text rawjson.Value) (want string, ok bool) {
	t := into.Type()
	switch {
	case t == jsonType:
		into.SetString(string(text))
		return "", true
	case t == durationType:
		duration, err := time.ParseDuration(text.Text())
		into.SetInt(int64(duration))
		return `a duration, such as "30s"`, err == nil
	case t.Kind() == reflect.String:
		into.SetString(text.Text())
		return "a string", text.IsString()
	case t.Kind() == reflect.Bool:
		into.SetBool(text.Bool())
		return "true or false", slices.Contains([]rawjson.Value{rawjson.True, rawjson.False}, text)
	case into.CanInt():
		n, err := strconv.ParseInt(string(text), 10, t.Bits())
		into.SetInt(n)
		return inRange("a whole number", err), err == nil
	case into.CanUint():
		n, err := strconv.ParseUint(string(text), 10, t.Bits())
		into.SetUint(n)
		return inRange("a whole number that is not negative", err), err == nil
	case into.CanFloat():
		n, err := strconv.ParseFloat(string(text), t.Bits())
		into.SetFloat(n)
		return inRange("a number", err), err == nil
	case t.Kind() == reflect.Slice:
		return "a list", false
	}
	return "an object", false
}

func inRange(want string, err error) string {
	if errors.Is(err, strconv.ErrRange) {
		return "closer to zero"
	}
	return want
}
