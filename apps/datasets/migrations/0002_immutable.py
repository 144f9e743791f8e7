from django.db import migrations

from translateeval.web.tables import immutable


class Migration(migrations.Migration):
    dependencies = [("datasets", "0001_initial")]

    operations = [
        immutable("datasets_datasetversion"),
        immutable("datasets_sample"),
    ]
