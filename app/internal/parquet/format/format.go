// Package format holds the parts of parquet.thrift that Holonomy uses, and
// their encoding in Thrift's compact protocol.
//
// A field's tag is its Thrift id. A field that is not marked required is left
// out when it is zero, so it is a pointer wherever zero is a meaningful value,
// or else is marked always. A union keeps a member that we do not know in its Other.
package format

// A Type is how values are stored.
type Type int32

// The physical types.
const (
	Boolean Type = iota
	Int32
	Int64
	Int96
	Float
	Double
	ByteArray
	FixedLenByteArray
)

func (t Type) String() string {
	return [...]string{"BOOLEAN", "INT32", "INT64", "INT96", "FLOAT", "DOUBLE", "BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY"}[t]
}

// A Repetition says how often a field occurs in its parent.
type Repetition int32

// The repetitions.
const (
	Required Repetition = iota
	Optional
	Repeated
)

// A ConvertedType is the older form of a [LogicalType].
type ConvertedType int32

// The converted types.
const (
	UTF8 ConvertedType = iota
	Map
	MapKeyValue
	List
	Enum
	Decimal
	Date
	TimeMillis
	TimeMicros
	TimestampMillis
	TimestampMicros
	Uint8
	Uint16
	Uint32
	Uint64
	Sint8
	Sint16
	Sint32
	Sint64
	JSON
)

// An Encoding is how a page's values or levels are laid out.
type Encoding int32

// The encodings.
const (
	Plain                Encoding = 0
	PlainDictionary      Encoding = 2
	RLE                  Encoding = 3
	DeltaBinaryPacked    Encoding = 5
	DeltaLengthByteArray Encoding = 6
	DeltaByteArray       Encoding = 7
	RLEDictionary        Encoding = 8
	ByteStreamSplit      Encoding = 9
)

// A PageType says what a page holds.
type PageType int32

// The page types.
const (
	DataPage       PageType = 0
	DictionaryPage PageType = 2
	DataPageV2     PageType = 3
)

// A Member is a member of a union, still encoded. The zero value is none.
type Member struct {
	id    int16
	value string
}

// The structures, named as in parquet.thrift.
type (
	FileMetaData struct {
		Version      int32                `thrift:"1,required"`
		Schema       []SchemaElement      `thrift:"2,required"`
		NumRows      int64                `thrift:"3,required"`
		RowGroups    []RowGroup           `thrift:"4,required"`
		KeyValues    []KeyValue           `thrift:"5"`
		CreatedBy    string               `thrift:"6"`
		ColumnOrders []ColumnOrder        `thrift:"7"`
		Algorithm    *EncryptionAlgorithm `thrift:"8"`
		SigningKey   []byte               `thrift:"9"`
	}
	KeyValue struct {
		Key   string `thrift:"1,required"`
		Value string `thrift:"2,always"` // Spark tells an empty value from none
	}
	ColumnOrder struct {
		TypeDefined *Empty `thrift:"1"`
		Other       Member
	}
	Empty struct{}

	SchemaElement struct {
		Type        *Type          `thrift:"1"`
		TypeLength  int32          `thrift:"2"`
		Repetition  *Repetition    `thrift:"3"`
		Name        string         `thrift:"4,required"`
		NumChildren int32          `thrift:"5"`
		Converted   *ConvertedType `thrift:"6"`
		Scale       *int32         `thrift:"7"`
		Precision   int32          `thrift:"8"`
		FieldID     *int32         `thrift:"9"`
		Logical     *LogicalType   `thrift:"10"`
	}
	LogicalType struct {
		String    *Empty       `thrift:"1"`
		Map       *Empty       `thrift:"2"`
		List      *Empty       `thrift:"3"`
		Enum      *Empty       `thrift:"4"`
		Decimal   *DecimalType `thrift:"5"`
		Date      *Empty       `thrift:"6"`
		Time      *TimeType    `thrift:"7"`
		Timestamp *TimeType    `thrift:"8"`
		Integer   *IntType     `thrift:"10"`
		Null      *Empty       `thrift:"11"`
		JSON      *Empty       `thrift:"12"`
		UUID      *Empty       `thrift:"14"`
		Float16   *Empty       `thrift:"15"`
		Other     Member
	}
	DecimalType struct {
		Scale     int32 `thrift:"1,required"`
		Precision int32 `thrift:"2,required"`
	}
	TimeType struct {
		AdjustedToUTC bool     `thrift:"1,required"`
		Unit          TimeUnit `thrift:"2,required"`
	}
	TimeUnit struct {
		Millis *Empty `thrift:"1"`
		Micros *Empty `thrift:"2"`
		Nanos  *Empty `thrift:"3"`
		Other  Member
	}
	IntType struct {
		BitWidth int8 `thrift:"1,required"`
		Signed   bool `thrift:"2,required"`
	}

	RowGroup struct {
		Columns             []ColumnChunk   `thrift:"1,required"`
		TotalByteSize       int64           `thrift:"2,required"`
		NumRows             int64           `thrift:"3,required"`
		SortingColumns      []SortingColumn `thrift:"4"`
		FileOffset          int64           `thrift:"5"`
		TotalCompressedSize int64           `thrift:"6"`
		Ordinal             *int16          `thrift:"7"`
	}
	SortingColumn struct {
		Leaf       int32 `thrift:"1,required"`
		Descending bool  `thrift:"2,required"`
		NullsFirst bool  `thrift:"3,required"`
	}
	ColumnChunk struct {
		FilePath          string                `thrift:"1"`
		FileOffset        int64                 `thrift:"2,required"`
		MetaData          *ColumnMetaData       `thrift:"3"`
		OffsetIndexOffset int64                 `thrift:"4"`
		OffsetIndexLength int32                 `thrift:"5"`
		ColumnIndexOffset int64                 `thrift:"6"`
		ColumnIndexLength int32                 `thrift:"7"`
		Crypto            *ColumnCryptoMetaData `thrift:"8"`
		EncryptedMetaData []byte                `thrift:"9"`
	}
	ColumnMetaData struct {
		Type                  Type                `thrift:"1,required"`
		Encodings             []Encoding          `thrift:"2,required"`
		Path                  []string            `thrift:"3,required"`
		Codec                 int32               `thrift:"4,required"`
		NumValues             int64               `thrift:"5,required"`
		TotalUncompressedSize int64               `thrift:"6,required"`
		TotalCompressedSize   int64               `thrift:"7,required"`
		DataPageOffset        int64               `thrift:"9,required"`
		DictionaryPageOffset  int64               `thrift:"11"`
		Statistics            *Statistics         `thrift:"12"`
		EncodingStats         []PageEncodingStats `thrift:"13"`
		BloomFilterOffset     int64               `thrift:"14"`
		BloomFilterLength     int32               `thrift:"15"`
	}
	Statistics struct {
		OldMax     []byte `thrift:"1"`
		OldMin     []byte `thrift:"2"`
		NullCount  *int64 `thrift:"3"`
		Max        []byte `thrift:"5"`
		Min        []byte `thrift:"6"`
		MaxIsExact *bool  `thrift:"7"`
		MinIsExact *bool  `thrift:"8"`
	}
	PageEncodingStats struct {
		PageType PageType `thrift:"1,required"`
		Encoding Encoding `thrift:"2,required"`
		Count    int32    `thrift:"3,required"`
	}

	OffsetIndex struct {
		Pages []PageLocation `thrift:"1,required"`
	}
	PageLocation struct {
		Offset   int64 `thrift:"1,required"`
		Size     int32 `thrift:"2,required"` // with the header
		FirstRow int64 `thrift:"3,required"`
	}
	ColumnIndex struct {
		NullPages     []bool   `thrift:"1,required"`
		Min           [][]byte `thrift:"2,required"`
		Max           [][]byte `thrift:"3,required"`
		BoundaryOrder int32    `thrift:"4,required"` // 0 claims no order
		NullCounts    []int64  `thrift:"5"`
	}
	BloomFilterHeader struct {
		NumBytes    int32       `thrift:"1,required"`
		Algorithm   BloomChoice `thrift:"2,required"`
		Hash        BloomChoice `thrift:"3,required"`
		Compression BloomChoice `thrift:"4,required"`
	}
	// A BloomChoice has one member so far in each of its uses: split blocks, XXH64 and no compression.
	BloomChoice struct {
		Standard *Empty `thrift:"1"`
	}

	PageHeader struct {
		Type             PageType              `thrift:"1,required"`
		UncompressedSize int32                 `thrift:"2,required"`
		CompressedSize   int32                 `thrift:"3,required"`
		CRC              *int32                `thrift:"4"`
		Data             *DataPageHeader       `thrift:"5"`
		Dictionary       *DictionaryPageHeader `thrift:"7"`
		DataV2           *DataPageHeaderV2     `thrift:"8"`
	}
	DataPageHeader struct {
		NumValues   int32    `thrift:"1,required"`
		Encoding    Encoding `thrift:"2,required"`
		DefEncoding Encoding `thrift:"3,required"`
		RepEncoding Encoding `thrift:"4,required"`
	}
	DictionaryPageHeader struct {
		NumValues int32    `thrift:"1,required"`
		Encoding  Encoding `thrift:"2,required"`
	}
	DataPageHeaderV2 struct {
		NumValues  int32    `thrift:"1,required"`
		NumNulls   int32    `thrift:"2,always"`
		NumRows    int32    `thrift:"3,always"`
		Encoding   Encoding `thrift:"4,required"`
		DefLength  int32    `thrift:"5,required"`
		RepLength  int32    `thrift:"6,required"`
		Compressed *bool    `thrift:"7"`
	}

	FileCryptoMetaData struct {
		Algorithm   EncryptionAlgorithm `thrift:"1,required"`
		KeyMetadata []byte              `thrift:"2"`
	}
	EncryptionAlgorithm struct {
		GCM *AES `thrift:"1"`
		CTR *AES `thrift:"2"`
	}
	AES struct {
		AADPrefix       []byte `thrift:"1"`
		AADFileUnique   []byte `thrift:"2"`
		SupplyAADPrefix *bool  `thrift:"3"`
	}
	ColumnCryptoMetaData struct {
		FooterKey *Empty     `thrift:"1"`
		ColumnKey *ColumnKey `thrift:"2"`
	}
	ColumnKey struct {
		Path        []string `thrift:"1,required"`
		KeyMetadata []byte   `thrift:"2"`
	}
)
