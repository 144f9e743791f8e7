from django.db import migrations

from translateeval.web.tables import immutable


class Migration(migrations.Migration):
    dependencies = [("evaluators", "0001_initial")]

    operations = [
        immutable("evaluators_revision"),
        immutable("evaluators_promptversion", refuse="UPDATE"),
    ]
