package session

import (
	"bufio"
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// scan visits each line of the trail, in no order. A line may be torn or a repeat,
// and its bytes are reused once visit returns: clone what is kept.
func scan(ctx context.Context, dir string, visit func(line rawjson.Value)) error {
	files, err := eventFiles(dir)
	buffer := make([]byte, 256<<10)
	for i := 0; err == nil && i < len(files); i++ {
		if err = ctx.Err(); err == nil {
			err = unlessGone(scanFile(filepath.Join(dir, files[i].Name()), buffer, visit))
		}
	}
	if err != nil {
		return fmt.Errorf("reading events: %w", err)
	}
	return nil
}

func scanFile(path string, buffer []byte, visit func(line rawjson.Value)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(buffer, math.MaxInt)
	for lines.Scan() {
		visit(rawjson.Own(lines.Bytes()))
	}
	return lines.Err()
}
