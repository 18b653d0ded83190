package sdk

import (
	"errors"

	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Call is the exchange of a tool call.
type Call struct{ Exchange }

// Args returns the arguments: an object, unless a [Filter] left them out.
func (c *Call) Args() rawjson.Value { return c.Params().Get("arguments") }

// Arg returns an argument, or with more keys a member inside it.
func (c *Call) Arg(path ...string) rawjson.Value { return c.Args().Get(path...) }

// SetArg sets an argument, or with more keys a member inside it, over whatever
// the caller wrote.
func (c *Call) SetArg(value rawjson.Value, path ...string) {
	c.SetParam(value, append([]string{"arguments"}, path...)...)
}

// DeleteArg removes an argument, or with more keys a member inside it.
func (c *Call) DeleteArg(path ...string) { c.SetArg("", path...) }

// Resolve returns a setting as JSON, with its late parts as the host evaluated
// them for this call. The List hook must have asked with [ListedTool.Need].
func (c *Call) Resolve(setting Value) (rawjson.Value, error) {
	return setting.json(func(late *protocol.Late) (rawjson.Value, error) {
		for _, resolved := range c.wire.Late {
			if resolved.Id != late.Id {
				continue
			}
			if resolved.Error != "" {
				return "", errors.New(resolved.Error)
			}
			return rawjson.Own(resolved.Value), nil
		}
		return "", errors.New("the List hook did not ask for this late value with Need")
	})
}
