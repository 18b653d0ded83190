package child

import (
	"bufio"
	"io"
)

// MaxLine is how many bytes of a line [Lines] keeps.
const MaxLine = 16 << 10

// Lines reads r to its end and calls each for every line that is not empty. A
// line longer than [MaxLine] is cut, and ends in an ellipsis.
func Lines(r io.Reader, each func(line string)) {
	reader := bufio.NewReaderSize(r, MaxLine)
	for {
		text, more, err := reader.ReadLine()
		if more {
			each(string(text) + "…")
		} else if len(text) > 0 {
			each(string(text))
		}
		for more {
			_, more, err = reader.ReadLine()
		}
		if err != nil {
			return
		}
	}
}
