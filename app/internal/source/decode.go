package source

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"

	"github.com/holonomy-go/holonomy/internal/charset"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

// maxZstdWindow is the most that the zstd command itself accepts unasked.
const maxZstdWindow = 128 << 20

const (
	saveAsCSV  = "save its sheet as CSV, and give that file"
	decompress = "decompress it first, or compress it with gzip or zstd"
)

var notText = map[string]error{
	"PAR1\x15":                         remedy.New("a Parquet file; give the format parquet", remedy.FormatParquet),
	"ARROW1\x00":                       remedy.New("an Arrow file; give the format arrow", remedy.FormatArrow),
	"\xff\xff\xff\xff":                 remedy.New("an Arrow stream; give the format arrow", remedy.FormatArrow),
	"PK\x03\x04":                       errors.New("a workbook or a zip archive; save it as CSV, or unpack it"),
	"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1": errors.New("a workbook or another Office file; " + saveAsCSV),
	"\xfd7zXZ\x00":                     errors.New("compressed with xz; " + decompress),
	"\x04\x22\x4d\x18":                 errors.New("compressed with LZ4; " + decompress),
	"BZh91AY&":                         errors.New("compressed with bzip2; " + decompress),
	"PGCOPY\n\xff":                     errors.New("PostgreSQL's binary format; copy the table as text or as CSV"),
}

// decode returns the text that the caller's reader holds, as UTF-8.
func decode(caller callerReader, e encoding.Encoding) (io.Reader, error) {
	in := bufio.NewReaderSize(caller, 64<<10)
	magic, err := in.Peek(8)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	for prefix, what := range notText {
		if strings.HasPrefix(string(magic), prefix) {
			return nil, ports.Errorf(ports.ErrInvalid, "the input is not text but %w", what)
		}
	}
	var d decompressor
	switch {
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		d.codec = "gzip"
		d.Reader, err = gzip.NewReader(in)
	case isZstd(magic):
		// With one decoder there is no goroutine, and so nothing to close.
		d.codec = "zstd"
		d.Reader, err = zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	default:
		return charset.NewReader(in, e), nil
	}
	if err != nil {
		return nil, d.blame(err)
	}
	return charset.NewReader(d, e), nil
}

// isZstd also knows the skippable frame with which pzstd starts.
func isZstd(magic []byte) bool {
	return bytes.HasPrefix(magic, []byte("\x28\xb5\x2f\xfd")) || bytes.HasPrefix(magic, []byte("\x50\x2a\x4d\x18"))
}

// A decompressor names its codec in the errors that are not the caller's.
type decompressor struct {
	io.Reader
	codec string
}

func (d decompressor) Read(p []byte) (int, error) {
	n, err := d.Reader.Read(p)
	if err == nil || err == io.EOF { // only the bare one is the end
		return n, err
	}
	return n, d.blame(err)
}

func (d decompressor) blame(err error) error {
	switch {
	case errors.As(err, new(callerError)):
		return err
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return ports.Errorf(ports.ErrInvalid,
			"the zstd data needs a window over the limit of %d MiB; decompress it first", maxZstdWindow>>20)
	}
	return ports.Errorf(ports.ErrCorrupt, "the %s data is damaged or cut short (%v); copy it again", d.codec, err)
}
