<?xml version="1.0" encoding="UTF-8"?>
<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">
<Name>fleet</Name><IsTruncated>true</IsTruncated>
<Contents><Key>prod/web%40.service/a1/20260301T120000Z_600s_17-17_0f.bpfprof</Key><Size>9</Size></Contents>
<Contents><Key>a&amp;b<![CDATA[<c>]]>.bpfprof</Key><Size>0</Size></Contents>
<NextContinuationToken>1/x+y=</NextContinuationToken>
</ListBucketResult>
