package contract

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/holonomy-go/holonomy/domain/internal/document"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/internal/remedy"
)

// The fields of the Open Data Contract Standard that are either read, or only describe.
// Any other is listed as not enforced, so a rule that a later version adds is not lost in silence.
var (
	elementFields = strings.Fields(`id name description businessName physicalName physicalType logicalType synonyms
		authoritativeDefinitions customProperties deprecated context properties quality`)
	documentFields = strings.Fields(`apiVersion kind id name version status tenant domain dataProduct description
		schema servers support price team roles slaDefaultElement authoritativeDefinitions customProperties
		contractCreatedTs context`)
	objectFields   = slices.Concat(elementFields, []string{"dataGranularityDescription"})
	propertyFields = slices.Concat(elementFields, strings.Fields(`logicalTypeOptions required unique primaryKey
		primaryKeyPosition partitioned partitionKeyPosition encryptedName transformSourceObjects transformLogic
		transformDescription examples criticalDataElement semanticType items map enum`))
)

// The custom properties that hold what the standard has no field for.
const (
	customPrefix  = "holonomy"
	customTarget  = "holonomyTarget"
	customEncrypt = "holonomyEncrypt"
	customKeyID   = "holonomyKeyId"
	customLookup  = "holonomyLookup"
)

// An importer turns one object of a standard contract into a Contract.
type importer struct {
	contract Contract
	keyParts []keyPart
	// err is the first mistake in the document. Reading goes on after it, with zero values.
	err error
}

type keyPart struct {
	path     Path
	position int64
}

func importODCS(root *document.Node, name string) (*Contract, error) {
	var im importer
	object := im.chooseObject(root, name)
	if im.err == nil {
		im.table(root, object)
	}
	if im.err != nil {
		return nil, invalid(im.err)
	}
	if err := im.contract.Validate(); err != nil {
		return nil, err
	}
	return &im.contract, nil
}

func (im *importer) chooseObject(root *document.Node, name string) *document.Node {
	if kind := root.Field("kind"); kind != nil && kind.Scalar() != "DataContract" {
		im.fail(kind, `"kind" must be DataContract`)
	}
	if version := im.text(root, "apiVersion"); !strings.HasPrefix(strings.TrimPrefix(version, "v"), "3.") {
		im.fail(cmp.Or(root.Field("apiVersion"), root),
			`only version 3 of the Open Data Contract Standard is read; give an "apiVersion" such as v3.1.0`)
	}
	var names []string
	var chosen, byPhysicalName []*document.Node
	for _, object := range im.list(root, "schema") {
		if len(im.list(object, "properties")) == 0 {
			continue
		}
		names = append(names, im.text(object, "name"))
		if name == "" || name == im.text(object, "name") {
			chosen = append(chosen, object)
		} else if name == im.text(object, "physicalName") {
			byPhysicalName = append(byPhysicalName, object)
		}
	}
	if chosen == nil {
		chosen = byPhysicalName
	}
	switch {
	case im.err != nil:
	case len(chosen) == 1:
		return chosen[0]
	case names == nil:
		im.err = errors.New(`it has no columns; give an object in its "schema" some "properties"`)
	case name == "":
		text := fmt.Sprintf("it describes %d objects, %q; choose one, and import it as a contract", len(names), names)
		im.err = remedy.New(text, remedy.ChooseObject)
	default:
		im.err = fmt.Errorf("it has %d objects with columns that are named %q; choose one of %q",
			len(chosen), name, names)
	}
	return nil
}

func (im *importer) table(root, object *document.Node) {
	c := &im.contract
	c.Name = cmp.Or(im.text(object, "name"), im.text(root, "name"))
	c.Version = im.text(root, "version")
	description := root.Field("description")
	c.Description = cmp.Or(im.text(object, "description"), description.Field("purpose").Scalar(), description.Scalar())

	var whole Column // how the document and the object protect every column
	im.protection(root, &whole)
	im.protection(object, &whole)
	for _, property := range im.list(object, "properties") {
		column := im.column(property, Path{im.text(property, "name")})
		for _, tag := range whole.Tags {
			column.addTag(tag)
		}
		column.Encrypt = column.Encrypt || whole.Encrypt
		column.KeyID = cmp.Or(column.KeyID, whole.KeyID)
		c.Columns = append(c.Columns, column)
	}
	im.primaryKey()
	for _, rule := range im.list(object, "quality") {
		im.tableQuality(rule)
	}
	im.otherFields(object, nil, objectFields)
	im.otherFields(root, nil, documentFields)
}

func (im *importer) column(n *document.Node, path Path) Column {
	c := Column{Name: path[len(path)-1], Description: im.text(n, "description")}
	if n.Kind != document.Object {
		im.fail(n, "a property must be an object")
	}
	if len(path) > MaxDepth+1 {
		im.fail(n, "column %q is nested more than %d deep", path[0], MaxDepth)
	}
	if im.err != nil {
		return c
	}
	im.columnType(n, path, &c)
	im.protection(n, &c)
	c.Required = im.flag(n, "required")
	if im.flag(n, "unique") {
		im.unique(path, &c)
	}
	if im.flag(n, "primaryKey") {
		im.keyPart(n, path)
	}
	im.options(n, path, &c)
	if values := im.list(n, "enum"); values != nil {
		im.validValues(values, path, &c)
	}
	for _, rule := range im.list(n, "quality") {
		im.columnQuality(rule, path, &c)
	}
	if physical := im.text(n, "physicalName"); physical != "" && physical != im.text(n, "name") {
		im.skip(path, "physicalName %q, since columns match by name", physical)
	}
	im.otherFields(n, path, propertyFields)
	im.otherFields(n.Field("map"), path, []string{"key", "value", "description"})
	return c
}

func (im *importer) keyPart(n *document.Node, path Path) {
	if slices.Contains(path[1:], "element") { // the key of a list's items is no part of the table's
		im.skip(path, "primaryKey inside a list")
		return
	}
	position, err := strconv.ParseInt(im.text(n, "primaryKeyPosition"), 10, 64)
	if err != nil || position < 0 {
		position = math.MaxInt64
	}
	im.keyParts = append(im.keyParts, keyPart{path, position})
}

// primaryKey takes all the parts or none, since a part alone would refuse good rows.
func (im *importer) primaryKey() {
	c := &im.contract
	slices.SortStableFunc(im.keyParts, func(a, b keyPart) int { return cmp.Compare(a.position, b.position) })
	isNested := false
	for _, part := range im.keyParts {
		c.PrimaryKey = append(c.PrimaryKey, part.path.String())
		isNested = isNested || len(part.path) > 1
	}
	if isNested || c.validateTableRules() != nil {
		im.skip(nil, "the primary key %q, which has a nested part", c.PrimaryKey)
		c.PrimaryKey = nil
	}
}

func (im *importer) unique(path Path, c *Column) {
	if len(path) > 1 || c.Type.Kind.IsNested() {
		im.skip(path, "unique, on a nested column")
		return
	}
	c.Unique = true
}

func (im *importer) otherFields(n *document.Node, path Path, known []string) {
	if n == nil {
		return
	}
	for _, field := range n.Children {
		// In a column, null may be the rest of a value, as b is in {classification: a, b}.
		isEmpty := field.Kind == document.Null && path == nil || field.Kind == document.List && len(field.Children) == 0
		if !isEmpty && !slices.Contains(known, field.Key) && !isLabel(field.Key) {
			im.skip(path, "%q", field.Key)
		}
	}
}

// skip lists something as not enforced. It names a rule, and never quotes its values.
func (im *importer) skip(path Path, format string, args ...any) {
	subject := "the table"
	if path != nil {
		subject = fmt.Sprintf("column %q", path.String())
	}
	im.contract.Unenforced = append(im.contract.Unenforced, subject+": "+fmt.Sprintf(format, args...))
}

func (im *importer) fail(n *document.Node, format string, args ...any) {
	if im.err == nil {
		im.err = fmt.Errorf("line %d: %s", n.Line, fmt.Sprintf(format, args...))
	}
}

func (im *importer) text(n *document.Node, key string) string {
	field := n.Field(key)
	if field.Is(document.List, document.Object) {
		im.fail(field, "%q must be text; put it in quotes", key)
	}
	return field.Scalar()
}

func (im *importer) flag(n *document.Node, key string) bool {
	field := n.Field(key)
	value, ok := field.Bool()
	if field != nil && !ok {
		im.fail(field, "%q must be true or false", key)
	}
	return value
}

func (im *importer) list(n *document.Node, key string) []*document.Node {
	field := n.Field(key)
	if field == nil {
		return nil
	}
	if field.Kind != document.List {
		im.fail(field, "%q must be a list", key)
		return nil
	}
	return field.Children
}

func (im *importer) object(n *document.Node, key string) *document.Node {
	field := n.Field(key)
	if field != nil && field.Kind != document.Object {
		im.fail(field, "%q must be an object", key)
		return nil
	}
	return field
}

func isNumber(kind scalar.Kind) bool {
	return kind.IsInteger() || kind.IsFloat() || kind == scalar.Decimal || kind == scalar.Duration
}
