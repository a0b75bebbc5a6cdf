package parquet

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// A producer is the program that wrote a file. Its methods say which known
// mistakes it makes.
type producer struct {
	name    string
	version version
}

// A version is a major, a minor and a patch number. One that is missing is 0.
type version [3]int

var versionForm = regexp.MustCompile(`^(\d{1,9})(?:\.(\d{1,9}))?(?:\.(\d{1,9}))?`)

func parseVersion(text string) (v version) {
	if m := versionForm.FindStringSubmatch(text); m != nil {
		for i := range v {
			v[i], _ = strconv.Atoi(m[i+1])
		}
	}
	return v
}

func (v version) before(major, minor, patch int) bool {
	return slices.Compare(v[:], []int{major, minor, patch}) < 0
}

// parseProducer reads a footer's created_by: "parquet-mr version 1.8.1 (build 4aba4da)".
func parseProducer(createdBy string) producer {
	name, rest, _ := strings.Cut(createdBy, " ")
	return producer{name, parseVersion(strings.TrimPrefix(rest, "version "))}
}

func (p producer) before(name string, major, minor, patch int) bool {
	return p.name == name && p.version.before(major, minor, patch)
}

func (p producer) isHolonomy() bool { return p.name == "holonomy" }

// isArrowBefore6 covers Arrow C++ under both its names: until version 4 it was parquet-cpp.
func (p producer) isArrowBefore6() bool {
	return p.name == "parquet-cpp" || p.before("parquet-cpp-arrow", 6, 0, 0)
}

// hasWrongStatistics reports whether nothing in a leaf's statistics can be believed.
func (p producer) hasWrongStatistics(l *Leaf) bool {
	isBytes := l.Physical >= format.ByteArray
	switch {
	case p.before("parquet-mr", 1, 10, 0), p.before("parquet-cpp", 1, 3, 0):
		// They compared everything as signed (PARQUET-686), and parquet-mr before
		// 1.8 kept bounds in buffers that it then reused (PARQUET-251).
		return isBytes || l.Type.Kind.IsUnsigned()
	case p.name == "": // some parquet-mr of that time left its name out (PARQUET-297)
		return isBytes
	case p.isArrowBefore6():
		// It misordered decimals (PARQUET-1655), and took a dictionary array's bounds
		// from the dictionary (ARROW-11634).
		return isBytes
	case p.name == "Polars":
		// A chunk's bounds leave out every value of a page that has a NaN, and misorder its pages' long decimals.
		return l.Type.Kind.IsFloat() || (isBytes && l.Type.Kind == scalar.Decimal)
	}
	return false
}

// miscountsNulls is true of those that counted a dictionary's nulls, and not its column's (ARROW-12513).
// Polars may count a chunk's nulls again for each of its pages.
func (p producer) miscountsNulls() bool {
	return p.isArrowBefore6() || p.name == "Arrow2" || p.name == "Polars"
}

// uncountedBytes is the most by which a chunk is longer than its metadata says.
// Early parquet-mr left out the header of the dictionary page (PARQUET-816).
func (p producer) uncountedBytes() int64 {
	if p.before("parquet-mr", 1, 2, 9) {
		return 100
	}
	return 0
}

// alwaysCompresses is true of one whose version 2 pages wrongly say that they are not compressed (ARROW-10353).
func (p producer) alwaysCompresses() bool { return p.before("parquet-cpp", 2, 0, 0) }

// startsPagesWithRows is true of those that are known to keep a row's list in one page, as an offset index demands.
func (p producer) startsPagesWithRows() bool {
	return p.isHolonomy() || p.name == "parquet-mr" || p.name == "parquet-cpp-arrow" || p.isArrowGoSince(18, 9)
}

// hasWrongBloomFilters is true of arrow-go before it filled them from its dictionaries.
func (p producer) hasWrongBloomFilters() bool { return p.before("parquet-go", 18, 9, 0) }

func (p producer) isArrowGoSince(major, minor int) bool {
	return p.name == "parquet-go" && !p.version.before(major, minor, 0)
}
